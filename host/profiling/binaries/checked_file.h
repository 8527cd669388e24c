#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace flame::host::binaries {

// The CRC that .gnu_debuglink uses.
uint32_t crc32_of(std::string_view bytes);

// Returns the errno of the first failure, or 0.
int make_private_directories(const std::filesystem::path& directory);

// A file in the cache: its content, then that content's CRC-32.

// Atomic, private to the user, and within the cache's size limit. Throws Error, which begins with
// `failure`.
void write_checked_file(const std::filesystem::path& path, std::string_view content,
                        const std::string& failure);

// Nothing if the file is damaged.
std::optional<std::string_view> checked_content(std::string_view file);

}  // namespace flame::host::binaries
