#include "host/render/labels.h"

#include <algorithm>
#include <optional>

#include "host/support/text.h"

namespace flame::host::render {
namespace {

// The length of the "operator<<" or "operator()" that starts the text, whose brackets pair with
// nothing; 0 if there is none.
size_t operator_length(std::string_view text) {
  constexpr std::string_view kWord = "operator";
  if (!text.starts_with(kWord)) return 0;
  if (text.substr(kWord.size()).starts_with("()")) return kWord.size() + 2;
  size_t end = std::min(text.find_first_not_of("<>=-", kWord.size()), text.size());
  // A conversion, "operator new" or "operator<< <T>": the space does not end a return type.
  if (end < text.size() && text[end] == ' ') ++end;
  return end;
}

// The length of the bracketed group that starts the text, if it closes.
std::optional<size_t> group_length(std::string_view text) {
  size_t depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i).starts_with("->")) {
      ++i;
    } else if (text[i] == '<' || text[i] == '(' || text[i] == '{') {
      ++depth;
    } else if ((text[i] == '>' || text[i] == ')' || text[i] == '}') && --depth == 0) {
      return i + 1;
    }
  }
  return std::nullopt;
}

// The parts between "::", without return type, parameters or template arguments.
// Empty if the name is not shaped like C++ or Rust.
std::vector<std::string> scopes_of(std::string_view name) {
  std::vector<std::string> scopes{""};
  bool after_parameters = false;
  while (!name.empty()) {
    std::string& scope = scopes.back();
    size_t length = 1;
    if (name.starts_with("::")) {
      scopes.emplace_back();
      after_parameters = false;
      length = 2;
    } else if (const size_t word = scope.empty() ? operator_length(name) : 0; word > 0) {
      scope = name.substr(0, length = word);
    } else if (name[0] == '<' || name[0] == '(' || name[0] == '{') {
      const std::optional<size_t> group = group_length(name);
      if (!group) return {};
      length = *group;
      if (scope.empty() || name[0] == '{') {
        scope += name.substr(0, length);  // "(anonymous namespace)", "{lambda()#1}", "<T as Trait>"
      } else if (name[0] == '<') {
        scope += "<…>";
      } else {
        after_parameters = true;
      }
    } else if (!after_parameters && name[0] == ' ') {
      scopes = {""};
    } else if (!after_parameters) {
      scope += name[0];
    }
    name.remove_prefix(length);
  }
  return scopes;
}

bool starts_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xc0) != 0x80;
}

// Characters from U+3000 on, which are mostly East Asian or emoji, count as wide.
size_t byte_columns(char byte) {
  if (!starts_character(byte)) return 0;
  return static_cast<unsigned char>(byte) >= 0xe3 ? 2 : 1;
}

std::vector<std::string> without_scopes(std::string_view name) {
  if (name.find("::") == support::kAbsent && name.find_first_of("<(") == support::kAbsent)
    return {};
  const std::vector<std::string> scopes = scopes_of(name);
  std::vector<std::string> names;
  for (const size_t kept : {scopes.size(), size_t{2}, size_t{1}}) {
    if (kept > scopes.size()) continue;
    std::string text;
    for (size_t i = scopes.size() - kept; i < scopes.size(); ++i) {
      text += (text.empty() ? "" : "::") + scopes[i];
    }
    if (!text.empty() && text_columns(text) < text_columns(names.empty() ? name : names.back())) {
      names.push_back(std::move(text));
    }
  }
  return names;
}

// Of "a::f or b::g". No form may hide that it is one of several functions.
std::vector<std::string> shorter_alternatives(std::string_view name) {
  constexpr std::string_view kOr = " or ";
  std::vector<std::string> parts;
  for (std::string_view rest = name; !rest.empty();) {
    const std::string_view part = rest.substr(0, rest.find(kOr));
    const std::vector<std::string> forms = without_scopes(part.substr(0, part.find(" (")));
    parts.emplace_back(forms.empty() ? part : forms.back());
    rest.remove_prefix(std::min(part.size() + kOr.size(), rest.size()));
  }
  std::vector<std::string> names;
  for (std::string text : {support::joined(parts, kOr), parts.front() + " or …"}) {
    if (text_columns(text) < text_columns(names.empty() ? name : names.back()))
      names.push_back(std::move(text));
  }
  return names;
}

}  // namespace

std::vector<std::string> shorter_names(std::string_view name) {
  if (name.find(" or ") != support::kAbsent) return shorter_alternatives(name);
  // The file in "helper (net.c)" is the last thing to go.
  const size_t place = name.rfind(" (");
  if (place == support::kAbsent || place == 0 ||
      name.find_first_of("()", place + 2) != name.size() - 1)
    return without_scopes(name);
  std::vector<std::string> names = without_scopes(name.substr(0, place));
  std::string shortest(names.empty() ? name.substr(0, place) : names.back());
  for (std::string& text : names) text += name.substr(place);
  names.push_back(std::move(shortest));
  return names;
}

size_t text_columns(std::string_view text) {
  size_t columns = 0;
  for (const char byte : text) columns += byte_columns(byte);
  return columns;
}

std::string cut_text(std::string_view text, size_t columns) {
  if (text_columns(text) <= columns) return std::string(text);
  if (columns < 3) return "";
  size_t end = 0;
  for (size_t used = byte_columns(text[0]); used < columns; used += byte_columns(text[end])) ++end;
  return std::string(text.substr(0, end)) + "…";
}

std::vector<std::string> name_forms(std::string_view name) {
  std::vector<std::string> forms = shorter_names(name);
  forms.emplace(forms.begin(), name);
  return forms;
}

std::string fit_forms(const std::vector<std::string>& forms, size_t columns) {
  const auto fits = [&](const std::string& form) { return text_columns(form) <= columns; };
  return cut_text(*std::find_if(forms.begin(), forms.end() - 1, fits), columns);
}

std::string fit_label(std::string_view name, size_t columns) {
  return fit_forms(name_forms(name), columns);
}

std::string markup_text(std::string_view text) {
  constexpr std::pair<std::string_view, std::string_view> kEscapes[] = {
      {"&", "&amp;"},
      {"<", "&lt;"},
      {">", "&gt;"},
      {"\"", "&quot;"},
      // XML has no way to write these two.
      {"\xef\xbf\xbe", "\\ufffe"},
      {"\xef\xbf\xbf", "\\uffff"}};
  const auto may_begin_one = [](char byte) {
    return byte == '&' || byte == '<' || byte == '>' || byte == '"' || byte == '\xef';
  };
  const std::string shown = support::printable(text);
  std::string escaped;
  for (std::string_view rest = shown; !rest.empty();) {
    const size_t plain = std::ranges::find_if(rest, may_begin_one) - rest.begin();
    escaped += rest.substr(0, plain);
    rest.remove_prefix(plain);
    const auto* escape = std::ranges::find_if(
        kEscapes, [&](const auto& one) { return rest.starts_with(one.first); });
    const std::string_view byte = rest.substr(0, 1);
    const auto [from, to] = escape != std::end(kEscapes) ? *escape : std::pair(byte, byte);
    escaped += to;
    rest.remove_prefix(from.size());
  }
  return escaped;
}

}  // namespace flame::host::render
