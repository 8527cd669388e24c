#pragma once

#include <string>

namespace flame::agent::output {

// A wire::Notice that is yet to be written.
struct Notice {
  std::string code;
  std::string text;
};

}  // namespace flame::agent::output
