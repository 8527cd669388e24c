#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

namespace flame::host::support {

inline bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return text.starts_with(start); });
}

}  // namespace flame::host::support
