#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/profiling/binaries/binary_finder.h"

namespace flame::host::binaries {

// The binaries that boards supplied. Nothing but a board's word ties one to its build id, so each
// board has a directory, ADDRESS/KEY-ID, which serves only that board's recordings. The key stands
// for the board's credential. The id is random, so that a recording can carry it and tell nothing.
class BinaryCache {
 public:
  explicit BinaryCache(std::filesystem::path root) : root_(std::move(root)) {}

  // The id of the board that the user reached at `address` with `credential`. Makes its directory.
  std::string enrol_board(const std::string& address, const std::string& credential) const;

  // Until one of these is called, it has no files. See BinaryFinder.
  void use_board(const std::string& id);
  void use_unattributed_files();

  // Null if it is absent or damaged. The image ends in a checksum.
  std::shared_ptr<ElfFile> load(const BoardBinary& binary) const;
  // Throws Error.
  void keep(const BoardBinary& binary, std::string_view image) const;
  // Why load() had nothing, and what the user can do.
  std::string explain_miss(const BoardBinary& binary);

  const std::filesystem::path& root() const { return root_; }

 private:
  const std::vector<std::filesystem::path>& board_directories();

  std::filesystem::path root_;
  std::optional<std::filesystem::path> directory_;
  std::optional<std::vector<std::filesystem::path>> board_directories_;
};

}  // namespace flame::host::binaries
