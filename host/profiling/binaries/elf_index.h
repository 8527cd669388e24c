#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "common/base/elf_identity.h"
#include "host/profiling/binaries/tree_scan.h"

namespace flame::host::binaries {

struct IndexedFile {
  std::filesystem::path path;
  std::string name;
  base::ElfIdentity identity;
};

// The ELF programs, libraries, kernel modules and debug files under a directory.
class TreeIndex {
 public:
  // Starts from what an earlier run left in the directory `store`, if anything.
  TreeIndex(std::filesystem::path root, Symlinks symlinks,
            const std::optional<std::filesystem::path>& store);

  // By directory, then name. Until refresh(), only hints: a file may have changed, or be absent.
  const std::vector<IndexedFile>& files() const { return files_; }
  bool is_fresh() const { return is_fresh_; }
  // Only the first call does anything.
  ScanWork refresh();

 private:
  void collect_files();

  std::filesystem::path root_;
  Symlinks symlinks_;
  std::optional<std::filesystem::path> stored_at_;
  TreeListing listing_;
  std::vector<IndexedFile> files_;
  bool is_fresh_ = false;
};

// The files as they are now.
std::vector<IndexedFile> index_tree(const std::filesystem::path& root, Symlinks symlinks,
                                    const std::optional<std::filesystem::path>& store = {});

}  // namespace flame::host::binaries
