#include "host/support/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/nowide/utf/convert.hpp>
#include <cctype>

#include "common/base/strings.h"

namespace flame::host::support {
namespace {

bool drives_terminal(char32_t code) {
  const bool control = code < 0x20 || (code >= 0x7F && code < 0xA0);
  const bool line_or_direction = (code >= 0x2028 && code <= 0x202E) ||  //
                                 (code >= 0x2066 && code <= 0x2069);
  const bool direction_mark = code == 0x061C || code == 0x200E || code == 0x200F;
  return control || line_or_direction || direction_mark;
}

template <typename To, typename From>
std::basic_string<To> recode(std::basic_string_view<From> text) {
  return boost::nowide::utf::convert_string<To>(text.data(), text.data() + text.size());
}

}  // namespace

std::string valid_utf8(std::string_view bytes) {
  return recode<char>(bytes);
}

std::string printable(std::string_view bytes) {
  const auto is_plain_ascii = [](char byte) { return byte >= ' ' && byte <= '~'; };
  if (std::ranges::all_of(bytes, is_plain_ascii)) return std::string(bytes);
  std::string text;
  for (const char32_t code : recode<char32_t>(bytes)) {
    if (!drives_terminal(code)) {
      text += recode<char>(std::u32string_view(&code, 1));
    } else if (code < 0x100) {
      text += fmt::format("\\x{:02x}", static_cast<uint32_t>(code));
    } else {
      text += fmt::format("\\u{:04x}", static_cast<uint32_t>(code));
    }
  }
  return text;
}

std::string csv_text(std::string_view text) {
  const std::string shown = printable(text);
  std::string cell = base::trimmed(shown).find_first_of("=+-@") == 0 ? "\"'" : "\"";
  for (const char byte : shown) cell.append(byte == '"' ? 2 : 1, byte);
  return cell + '"';
}

std::string ascii_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::string to_hex(std::string_view bytes) {
  const auto* first = reinterpret_cast<const uint8_t*>(bytes.data());
  return fmt::format("{:02x}", fmt::join(first, first + bytes.size(), ""));
}

std::string joined(std::vector<std::string> parts, std::string_view separator) {
  std::erase(parts, "");
  return fmt::to_string(fmt::join(parts, separator));
}

}  // namespace flame::host::support
