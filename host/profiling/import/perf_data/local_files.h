#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "host/profiling/import/perf_data/records.h"

namespace flame::host::perf_data {

// perf keeps build ids only for the files that a sample fell in. In a recording of this machine,
// the inode shows whether the file at a mapping's path is still the one that was mapped.
class LocalFiles {
 public:
  enum class Match : uint8_t {
    kNone,     // It is another machine's, or is gone.
    kChanged,  // Another file is there now.
    kLikely,   // It has the inode, but may have been written since.
    kSame,
  };
  struct File {
    Match match = Match::kNone;
    std::filesystem::path path;
  };

  // `root` is where this machine's files are, if they may be used.
  LocalFiles(const Description& description, const std::optional<std::filesystem::path>& root);

  File find(const Mapping& mapping) const;

  // This kernel's vDSO, if the recording is of this kernel. Otherwise empty.
  std::string vdso_image() const;

 private:
  std::optional<std::filesystem::path> root_;  // Only for a recording of this machine.
  std::optional<timespec> written_;
};

}  // namespace flame::host::perf_data
