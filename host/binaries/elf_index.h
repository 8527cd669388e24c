#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "proto/elf_identity.h"

namespace flame {

struct IndexedFile {
  std::filesystem::path path;
  std::string name;
  ElfIdentity identity;
};

enum class Symlinks { kFollow, kSkip };

// The ELF programs, libraries and debug files under a folder, sorted by path. It reads only their
// headers, and passes over whatever it cannot read.
std::vector<IndexedFile> index_tree(const std::filesystem::path& root, Symlinks symlinks);

}  // namespace flame
