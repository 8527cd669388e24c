#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

#include "common/base/numbers.h"

// Fast tokenizing, for readers that see millions of lines.
namespace flame::host::support {

// A lambda, because an algorithm would call a function through a pointer for each character.
inline constexpr auto is_blank = [](char c) { return c == ' ' || c == '\t'; };

// The whole of `text`, without sign or prefix.
inline std::optional<uint64_t> whole_number(std::string_view text, int base = 10) {
  return base::parse_number<uint64_t>(text, base);
}

struct Word {
  std::string_view text;
  size_t width = 0;  // With the blanks before it, which tell the fields of a printf apart.
};

// Removes the first word from `line`. Its text is empty if there is none.
inline Word take_first_word(std::string_view& line) {
  const auto* const start = std::find_if_not(line.begin(), line.end(), is_blank);
  const auto* const end = std::find_if(start, line.end(), is_blank);
  const Word word{{start, end}, static_cast<size_t>(end - line.begin())};
  line.remove_prefix(word.width);
  return word;
}

inline Word peek_first_word(std::string_view line) {
  return take_first_word(line);
}

inline Word take_last_word(std::string_view& line) {
  while (!line.empty() && is_blank(line.back())) line.remove_suffix(1);
  const auto start = std::find_if(line.rbegin(), line.rend(), is_blank);
  const auto before = std::find_if_not(start, line.rend(), is_blank);
  const Word word{{start.base(), line.end()}, static_cast<size_t>(before - line.rbegin())};
  line.remove_suffix(word.width);
  return word;
}

inline Word peek_last_word(std::string_view line) {
  return take_last_word(line);
}

// Removes the "+0x1c" from "main+0x1c".
inline std::optional<uint64_t> take_hex_offset(std::string_view& name) {
  const size_t plus = name.rfind("+0x");
  if (plus == std::string_view::npos) return {};
  const auto offset = whole_number(name.substr(plus + 3), 16);
  if (offset) name = name.substr(0, plus);
  return offset;
}

inline bool has_hex_offset(std::string_view name) {
  return take_hex_offset(name).has_value();
}

}  // namespace flame::host::support
