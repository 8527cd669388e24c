#pragma once

#include <optional>
#include <string>

namespace flame::host::symbolize {

// A C++ or Rust name without parameters, clone suffix or hash. Nothing if it is not mangled.
std::optional<std::string> demangle(const std::string& symbol);

}  // namespace flame::host::symbolize
