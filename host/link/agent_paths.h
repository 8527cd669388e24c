#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace flame::host::link {

// Both are found from the running flamehost, so that an installed tree can be moved, and both
// throw Error if the file is not there.
std::filesystem::path native_agent_path();
// Also takes the names that Debian and uname use, such as arm64. Throws UsageError for any other.
std::filesystem::path agent_path(std::string_view arch);

// Every agent that is installed, and the files of their symbols.
std::vector<std::filesystem::path> agent_files();

}  // namespace flame::host::link
