#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace flame {

inline std::optional<uint64_t> whole_number(std::string_view text, uint64_t least, uint64_t most) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || value < least || value > most) return {};
  return value;
}

}  // namespace flame
