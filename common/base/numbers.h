#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace flame::base {

template <typename Number>
std::optional<Number> parse_number(std::string_view text, int base = 10) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

inline std::optional<uint64_t> whole_number(std::string_view text, uint64_t least, uint64_t most) {
  const std::optional<uint64_t> value = parse_number<uint64_t>(text);
  return value && *value >= least && *value <= most ? value : std::nullopt;
}

}  // namespace flame::base
