#pragma once

#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <vector>

#include "host/profiling/binaries/binary_finder.h"
#include "host/profiling/binaries/board_paths.h"

namespace flame::host::perf_data {

// Where perf may keep its copies for one build id: in ~/.debug, or in an unpacked `perf archive`
// given with -s. Each is a directory with "elf", "debug", "vdso" or "kallsyms" in it.
inline std::vector<std::filesystem::path> cache_entries(const binaries::SearchPaths& paths,
                                                        std::string_view build_id) {
  if (build_id.empty()) return {};
  std::vector<std::filesystem::path> entries = paths.symbols;
  if (const char* home = std::getenv("HOME")) entries.push_back(std::string(home) + "/.debug");
  for (std::filesystem::path& entry : entries)
    entry /= binaries::build_id_path(build_id).replace_extension();
  return entries;
}

}  // namespace flame::host::perf_data
