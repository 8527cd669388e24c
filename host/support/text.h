#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace flame::host::support {

inline constexpr size_t kAbsent = std::string_view::npos;

// Bytes that are not UTF-8 become U+FFFD.
std::string valid_utf8(std::string_view bytes);

// Safe on a terminal and on one line: control and direction characters are spelled out ("\x1b").
std::string printable(std::string_view bytes);

// A quoted CSV cell. What a spreadsheet would run as a formula gets an apostrophe in front.
std::string csv_text(std::string_view text);

// Of ASCII letters only.
std::string ascii_lower(std::string_view text);

std::string to_hex(std::string_view bytes);

// Empty parts are left out.
std::string joined(std::vector<std::string> parts, std::string_view separator = ", ");

// False for empty text.
inline bool consists_of(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

inline std::string_view file_name_of(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

}  // namespace flame::host::support
