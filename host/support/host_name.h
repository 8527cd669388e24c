#pragma once

#include <string>
#include <string_view>

namespace flame::host::support {

// Empty for "(none)", which is the kernel's word for a host name that was never set.
inline std::string given_host_name(std::string_view name) {
  return std::string(name == "(none)" ? "" : name);
}

}  // namespace flame::host::support
