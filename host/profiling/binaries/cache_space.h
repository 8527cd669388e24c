#pragma once

#include <cstdint>
#include <filesystem>

// Keeps the user's whole cache within its size limit, while any number of flamehosts use it.
namespace flame::host::binaries {

// From FLAME_CACHE_SIZE. Throws UsageError.
uint64_t cache_limit_bytes();

// `path` is canonical.
bool is_in_cache(const std::filesystem::path& path);

// Makes a file or a directory the most recently used. No flamehost evicts it while this one runs.
void hold_in_cache(const std::filesystem::path& path);

// Evicts the least recently used until `bytes` more fit, or all that is left is held.
void make_room_in_cache(uint64_t bytes);

}  // namespace flame::host::binaries
