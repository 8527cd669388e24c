#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace flame {

// In the kernel's order, including dot files. Empty if the directory cannot be read.
std::vector<std::string> all_names_in(const std::string& path);
// The same, sorted and without the hidden ones.
std::vector<std::string> list_folder(const std::string& path);

// Supports * and ?, and ignores case. fnmatch would bring locales into the static agent.
bool matches_glob(std::string_view glob, std::string_view name);

}  // namespace flame
