#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "host/profiling/diff/diff.h"

// Which executables of two profiles are the same program.
namespace flame::host::diff {

struct Programs {
  // A name that both sides share. It is empty for a library and for the kernel, and for every
  // module unless there are several programs to tell apart.
  Both<std::vector<std::string>> of_module;
  std::map<std::string, std::string> renamed;  // From the name before to the name after.
};

// `names` are the functions' common names, by frame.
Programs match_programs(const Both<DiffInput>& inputs, const Both<std::vector<std::string>>& names,
                        std::vector<std::string>& warnings);

// False for a shared library, generated code and "[vdso]".
bool is_executable(std::string_view file_name);

}  // namespace flame::host::diff
