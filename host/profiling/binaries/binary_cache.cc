#include "host/profiling/binaries/binary_cache.h"

#include <mbedtls/sha256.h>

#include <algorithm>
#include <array>

#include "common/base/error.h"
#include "common/base/random.h"
#include "host/profiling/binaries/cache_space.h"
#include "host/profiling/binaries/checked_file.h"
#include "host/support/text.h"

namespace flame::host::binaries {
namespace {

namespace fs = std::filesystem;

constexpr size_t kBoardIdBytes = 16;

// By identity alone, never by a board's path. The entry ends in a CRC-32, since a build id says
// nothing of damage elsewhere in the file.
std::string entry_name(const BoardBinary& binary) {
  constexpr size_t kMaxKeyBytes = 64;
  const bool has_id = !binary.identity.build_id.empty();
  const std::string_view key = has_id ? binary.identity.build_id : binary.code_hash;
  return std::string(arch::arch_name(binary.identity.arch)) + (has_id ? "-id-" : "-code-") +
         support::to_hex(key.substr(0, kMaxKeyBytes)) + ".v1";
}

// "ssh://root@board" gives "ssh_root@board", which a shell takes as it is.
std::string address_name(const std::string& address) {
  constexpr size_t kMaxLength = 200;
  std::string name;
  for (const unsigned char letter : address.substr(0, kMaxLength)) {
    if (std::isalnum(letter) != 0 || (!name.empty() && std::strchr(".-@", letter) != nullptr)) {
      name += static_cast<char>(letter);
    } else if (!name.ends_with('_')) {
      name += '_';
    }
  }
  return name;
}

std::string hex_of(const unsigned char* bytes) {
  return support::to_hex({reinterpret_cast<const char*>(bytes), kBoardIdBytes});
}

std::string board_key(const std::string& address, const std::string& credential) {
  const std::string text = address + '\0' + credential;
  std::array<unsigned char, 32> digest{};
  mbedtls_sha256_ret(reinterpret_cast<const unsigned char*>(text.data()), text.size(),
                     digest.data(), 0);
  return hex_of(digest.data());
}

std::string new_board_id() {
  std::array<unsigned char, kBoardIdBytes> bytes{};
  if (!base::fill_random(bytes.data(), bytes.size())) {
    throw base::errno_error("cannot get random numbers");
  }
  return hex_of(bytes.data());
}

// Sorted, so that all runs agree on one of two that were made at once.
std::vector<fs::path> subdirectories(const fs::path& parent) {
  std::vector<fs::path> found;
  std::error_code error;
  for (fs::directory_iterator next(parent, error), end; next != end; next.increment(error)) {
    if (next->is_directory(error)) found.push_back(next->path());
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace

std::string BinaryCache::enrol_board(const std::string& address,
                                     const std::string& credential) const {
  const fs::path parent = root_ / address_name(address);
  const std::string prefix = board_key(address, credential) + '-';
  const std::vector<fs::path> known = subdirectories(parent);
  const auto same = std::ranges::find_if(
      known, [&](const fs::path& path) { return path.filename().string().starts_with(prefix); });
  const fs::path directory = same != known.end() ? *same : parent / (prefix + new_board_id());
  make_private_directories(directory);
  hold_in_cache(directory);
  return directory.filename().string().substr(prefix.size());
}

const std::vector<fs::path>& BinaryCache::board_directories() {
  if (board_directories_) return *board_directories_;
  std::vector<fs::path>& all = board_directories_.emplace();
  for (const fs::path& address : subdirectories(root_)) {
    std::ranges::move(subdirectories(address), std::back_inserter(all));
  }
  return all;
}

void BinaryCache::use_board(const std::string& id) {
  // It may come from any file.
  if (id.size() != 2 * kBoardIdBytes || id.find_first_not_of("0123456789abcdef") != id.npos) return;
  const std::vector<fs::path>& known = board_directories();
  const auto same = std::ranges::find_if(
      known, [&](const fs::path& path) { return path.native().ends_with('-' + id); });
  // Its directory could not be made, or has been deleted since.
  directory_ = same != known.end() ? *same : root_ / "unknown" / ("board-" + id);
}

void BinaryCache::use_unattributed_files() {
  if (!directory_) directory_ = root_;
}

std::shared_ptr<ElfFile> BinaryCache::load(const BoardBinary& binary) const {
  if (!directory_) return nullptr;
  const fs::path path = *directory_ / entry_name(binary);
  hold_in_cache(path);
  try {
    auto file = ElfFile::open(path);
    file->mark_as_from_board();
    return checked_content(file->image()) ? file : nullptr;
  } catch (const base::Error&) {
    return nullptr;
  }
}

void BinaryCache::keep(const BoardBinary& binary, std::string_view image) const {
  const std::string failure = "cannot keep the board's binaries in " + root_.string();
  if (!directory_ || directory_ == root_) throw base::Error(failure + ": the board is not known");
  write_checked_file(*directory_ / entry_name(binary), image, failure);
}

std::string BinaryCache::explain_miss(const BoardBinary& binary) {
  const std::string name = entry_name(binary);
  for (const fs::path& directory : board_directories()) {
    if (std::error_code error; directory != directory_ && fs::exists(directory / name, error)) {
      return "a board supplied a copy for its own recordings; if you trust that board, add -s " +
             directory.parent_path().string();
    }
  }
  return "no copy was cached for this recording";
}

}  // namespace flame::host::binaries
