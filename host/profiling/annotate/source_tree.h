#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "host/profiling/binaries/elf_file.h"
#include "host/profiling/model/profile.h"

namespace flame::host::annotate {

struct SourceFlags {
  std::vector<std::string> maps;  // OLD=NEW
  std::string prefix;
  size_t prefix_strip = 0;
};

struct Excerpt {
  std::filesystem::path path;             // Where it was read.
  std::map<uint32_t, std::string> lines;  // Printable, by number.
  std::optional<model::Warning> warning;  // Why they are absent, or may be the wrong ones.
};

// Reads source files by the paths in debug data, which can name any file on the workstation.
class SourceTree {
 public:
  // A file that will be shared, or that a board's debug data names, must look like source. If both
  // are true, it must also be in a directory that the flags name.
  enum class Readers { kUser, kAnyone };

  // Throws UsageError or Error for a wrong flag.
  SourceTree(const SourceFlags& flags, Readers readers);

  // The lines of these numbers, and `context` more on either side. `binary` names the file,
  // or has no files if only the profile does, which is trusted no more than a board.
  Excerpt excerpt(const std::string& file, const binaries::BinaryFiles& binary,
                  const std::set<uint32_t>& numbers, uint32_t context) const;

 private:
  struct Move {
    std::filesystem::path from;
    std::filesystem::path to;
  };

  std::filesystem::path locate(const std::filesystem::path& file) const;
  void check_may_be_shown(const std::filesystem::path& real, bool named_by_board) const;

  std::vector<Move> moves_;
  std::filesystem::path prefix_;
  size_t prefix_strip_ = 0;
  std::vector<std::filesystem::path> named_directories_;  // With links resolved.
  Readers readers_;
};

}  // namespace flame::host::annotate
