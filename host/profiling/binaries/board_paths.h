#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

namespace flame::host::binaries {

// Where `path` leads for a process whose root is `root`: neither ".." nor an absolute link gets
// out. Nothing if it does not exist.
std::optional<std::filesystem::path> resolve_in_root(const std::filesystem::path& root,
                                                     const std::filesystem::path& path);

inline constexpr std::string_view kDebugTree = "/usr/lib/debug";

// Without the kernel's " (deleted)".
std::filesystem::path path_on_board(std::string_view mapped_path);

// The directory as given, and as it is spelled on the other side of the /usr merge.
std::vector<std::filesystem::path> usr_merge_spellings(const std::filesystem::path& directory);

// perf, and the tools that convert its files, pad a shorter id with zeros to 20 bytes.
std::string_view unpadded_build_id(std::string_view build_id);

// ".build-id/ab/cdef.debug"
std::filesystem::path build_id_path(std::string_view build_id);

// What the names of one program's files share: "gateway" for gateway.debug and gateway-stripped,
// "libz.so" for libz.so.1.2.13.
std::string_view program_stem(std::string_view file_name);

}  // namespace flame::host::binaries
