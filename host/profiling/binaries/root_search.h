#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "host/profiling/binaries/candidates.h"
#include "host/profiling/binaries/elf_index.h"

namespace flame::host::binaries {

// A root file system, in which the board's own paths have a meaning.
struct Root {
  std::filesystem::path path;
  Candidates::OnMismatch if_wrong;
};

// The places where GDB looks for the debug file `name` of a binary in `directory`.
void search_debug_directories(Candidates& candidates, const Root& root,
                              const std::filesystem::path& directory, const std::string& name);

// At the board's path and in the debug directories.
void search_host_root(Candidates& candidates, const Root& root);
// The same, and then anywhere in `index`, if that has not given the code.
void search_sysroot(Candidates& candidates, const Root& root, std::optional<TreeIndex>& index);

}  // namespace flame::host::binaries
