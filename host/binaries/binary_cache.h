#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "host/binaries/binary_finder.h"

namespace flame {

// Binaries fetched from boards. An entry is the file followed by its CRC-32, since a build id says
// nothing of damage elsewhere in the file. It is named by identity alone, never by a board's path.

// Null if the entry is absent or damaged.
std::shared_ptr<ElfFile> load_cached(const std::filesystem::path& cache, const BoardBinary& binary);

// Atomic, and private to the user. Throws Error.
void store_cached(const std::filesystem::path& cache, const BoardBinary& binary,
                  std::string_view image);

}  // namespace flame
