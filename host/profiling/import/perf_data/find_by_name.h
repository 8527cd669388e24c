#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "host/profiling/binaries/binary_finder.h"
#include "host/profiling/import/perf_data/records.h"

namespace flame::host::perf_data {

// Finds a file by name for a binary with no recorded build id, but only among the files that
// the user gave. Nothing proves it to be the same build.
class FindByName {
 public:
  struct Choice {
    std::shared_ptr<binaries::ElfFile> file;  // Null if none fits, or several builds do.
    std::vector<binaries::RejectedFile> rejected;
  };

  explicit FindByName(const binaries::SearchPaths& paths) : paths_(paths) {}

  Choice choose(const Mapping& mapping, arch::Arch arch);
  // Chooses that file, if its architecture and size fit.
  static Choice check(const std::filesystem::path& path, const Mapping& mapping, arch::Arch arch);

 private:
  using Paths = std::vector<std::filesystem::path>;

  Paths named_files(const std::string& name) const;
  Paths in_sysroot(const std::filesystem::path& path) const;
  Paths in_trees(const std::string& name);

  const binaries::SearchPaths& paths_;
  std::optional<std::map<std::string, Paths>> tree_files_;  // By name.
};

// What identifies a file's build: the id or, without one, the hash of its code.
binaries::BoardBinary identify(const binaries::ElfFile& file, const std::string& board_path);

}  // namespace flame::host::perf_data
