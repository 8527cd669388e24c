#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/elf_identity.h"

namespace flame::host::binaries {

// Changes whenever a file or a directory's list of names does.
using Stamp = uint64_t;
inline constexpr Stamp kNoStamp = 0;  // Never trusted.

// A subdirectory, a link, or a file that may be ELF.
struct ListedEntry {
  std::string name;
  Stamp stamp = kNoStamp;
  std::optional<base::ElfIdentity> identity;
  bool is_repeat = false;  // A link to a file that is listed elsewhere under the same name.
};

struct ListedDirectory {
  Stamp stamp = kNoStamp;
  std::vector<ListedEntry> entries;
};

// By path from the root, which is "". Any other ends in '/'.
using TreeListing = std::map<std::string, ListedDirectory>;

enum class Symlinks { kFollow, kSkip };

struct ScanWork {
  size_t directories_listed = 0;
  size_t files_read = 0;
  bool found_change = false;
};

// Brings the listing up to date. It lists only the directories, and opens only the files, whose
// stamps have changed, and passes over whatever it cannot read.
ScanWork scan_tree(const std::filesystem::path& root, Symlinks symlinks, TreeListing& listing);

}  // namespace flame::host::binaries
