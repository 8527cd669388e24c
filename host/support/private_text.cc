#include "host/support/private_text.h"

#include <cstdlib>

#include "common/wire/shareable.h"
#include "host/support/text.h"

namespace flame::host::support {
namespace {

std::string without_home(std::string_view text) {
  const char* variable = std::getenv("HOME");
  std::string_view home = variable != nullptr ? variable : "";
  while (home.ends_with('/')) home.remove_suffix(1);
  if (!home.starts_with('/')) return std::string(text);
  const auto is_one_of = [&](size_t at, std::string_view characters) {
    return at >= text.size() || characters.find(text[at]) != kAbsent;
  };
  std::string result;
  size_t done = 0;
  for (size_t at = text.find(home); at != kAbsent; at = text.find(home, at + home.size())) {
    if (at > 0 && !is_one_of(at - 1, " '\"(=")) continue;
    if (!is_one_of(at + home.size(), "/ '\"),;:")) continue;
    result.append(text.substr(done, at - done)).append("~");
    done = at + home.size();
  }
  return result.append(text.substr(done));
}

}  // namespace

std::string without_logins(std::string_view text) {
  constexpr std::string_view kAfterScheme = "://";
  std::string result;
  for (size_t at = 0; (at = text.find(kAfterScheme)) != kAbsent;) {
    result += text.substr(0, at + kAfterScheme.size());
    text.remove_prefix(at + kAfterScheme.size());
    const size_t sign = text.substr(0, text.find_first_of("/ ")).rfind('@');
    if (sign != kAbsent) text.remove_prefix(sign + 1);
  }
  return result.append(text);
}

std::string shareable_text(std::string_view text) {
  return without_home(without_logins(text));
}

std::string shareable_warning(std::string_view code, std::string_view text) {
  // Such a line is often the prompt, with the command that made the input.
  if (code == "skipped-line") text = text.substr(0, text.find(": "));
  return shareable_text(wire::notice_without_arguments(code, text));
}

}  // namespace flame::host::support
