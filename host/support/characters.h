#pragma once

#include <string_view>

namespace flame {

// False for empty text.
inline bool consists_of(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

}  // namespace flame
