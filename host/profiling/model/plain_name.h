#pragma once

#include <string>
#include <string_view>

namespace flame::host::model {

struct PlainName {
  std::string name;
  bool piece = false;  // A ".cold" or ".part" split off the function, and entered from it.
};

// Without what a compiler adds and changes from build to build.
PlainName plain_name(std::string_view symbol);

}  // namespace flame::host::model
