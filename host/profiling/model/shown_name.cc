#include "host/profiling/model/shown_name.h"

#include <algorithm>

#include "host/support/text.h"

namespace flame::host::model {
namespace {

constexpr std::string_view kOr = " or ";

// Of the parenthesis that the text's last character closes.
size_t group_start(std::string_view text) {
  if (!text.ends_with(')')) return support::kAbsent;
  for (size_t at = text.size(), depth = 0; at-- > 0;) {
    if (text[at] == ')') ++depth;
    if (text[at] == '(' && --depth == 0) return at;
  }
  return support::kAbsent;
}

}  // namespace

std::string ShownName::text() const {
  return name + parameters + (place.empty() ? "" : " (" + place + ")");
}

ShownName split_name(std::string_view text) {
  if (text.find(kOr) != support::kAbsent) return {std::string(text)};
  ShownName shown;
  if (const size_t open = group_start(text);
      open != support::kAbsent && open > 1 && text[open - 1] == ' ') {
    shown.place = text.substr(open + 1, text.size() - open - 2);
    text = text.substr(0, open - 1);
  }
  std::string_view bare = text;
  for (const std::string_view qualifier : {" &&", " &", " volatile", " const"}) {
    if (bare.ends_with(qualifier)) bare.remove_suffix(qualifier.size());
  }
  const size_t open = group_start(bare);
  if (open != support::kAbsent && open > 0 && !text.substr(0, open).ends_with("operator")) {
    shown.parameters = text.substr(open);
    text = text.substr(0, open);
  }
  shown.name = text;
  return shown;
}

std::string name_of_shared_code(std::vector<std::string> names) {
  constexpr size_t kMaxNames = 4;
  std::ranges::sort(names);
  if (const size_t count = names.size(); count > kMaxNames) {
    names.resize(kMaxNames - 1);
    names.push_back(std::to_string(count - names.size()) + " others");
  }
  return support::joined(std::move(names), kOr);
}

std::vector<std::string> names_within(std::string_view text) {
  std::vector<std::string> names{std::string(text)};
  const auto add = [&](std::string name) {
    if (name != names.back()) names.push_back(std::move(name));
  };
  while (!text.empty()) {
    const size_t end = std::min(text.find(kOr), text.size());
    const ShownName shown = split_name(text.substr(0, end));
    add(shown.text());
    add(shown.name + shown.parameters);
    add(shown.name);
    text.remove_prefix(std::min(end + kOr.size(), text.size()));
  }
  return names;
}

}  // namespace flame::host::model
