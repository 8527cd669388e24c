#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace flame::host::render {

// Ever shorter ways to write a function's name, not counting the name itself.
// "ns::Map<int>::find(int) const" gives "ns::Map<…>::find", "Map<…>::find" and "find".
std::vector<std::string> shorter_names(std::string_view name);

// The cells that UTF-8 text takes in a fixed-width font.
size_t text_columns(std::string_view text);

// The text if it fits, else its start and "…", else nothing.
std::string cut_text(std::string_view text, size_t columns);

// The name, then its shorter_names.
std::vector<std::string> name_forms(std::string_view name);

// The first form that fits, else the last, cut.
std::string fit_forms(const std::vector<std::string>& forms, size_t columns);

// The longest form of a function's name that fits, else the shortest, cut.
std::string fit_label(std::string_view name, size_t columns);

// Untrusted text as the content or a quoted attribute of an HTML or XML element.
std::string markup_text(std::string_view text);

}  // namespace flame::host::render
