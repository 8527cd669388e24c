#include "host/binaries/binary_cache.h"

#include "host/binaries/checked_file.h"
#include "host/support/text.h"
#include "proto/error.h"

namespace flame {
namespace {

namespace fs = std::filesystem;

fs::path entry_path(const fs::path& cache, const BoardBinary& binary) {
  constexpr size_t kMaxKeyBytes = 64;
  const bool has_id = !binary.identity.build_id.empty();
  const std::string_view key = has_id ? binary.identity.build_id : binary.code_hash;
  return cache / (std::string(arch_name(binary.identity.arch)) + (has_id ? "-id-" : "-code-") +
                  to_hex(key.substr(0, kMaxKeyBytes)) + ".v1");
}

}  // namespace

std::shared_ptr<ElfFile> load_cached(const fs::path& cache, const BoardBinary& binary) {
  try {
    auto file = ElfFile::open(entry_path(cache, binary));
    file->mark_as_from_board();
    return checked_content(file->image()) ? file : nullptr;
  } catch (const Error&) {
    return nullptr;
  }
}

void store_cached(const fs::path& cache, const BoardBinary& binary, std::string_view image) {
  write_checked_file(entry_path(cache, binary), image,
                     "cannot cache the board's copy for later reports");
}

}  // namespace flame
