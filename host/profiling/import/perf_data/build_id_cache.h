#pragma once

#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <vector>

#include "host/profiling/binaries/binary_finder.h"
#include "host/profiling/binaries/board_paths.h"
#include "host/profiling/model/known_binaries.h"
#include "host/support/text.h"

namespace flame::host::perf_data {

// Where perf may keep its copies for one build id: in ~/.debug, or in an unpacked `perf archive`
// given with -s. Each is a directory with "elf", "debug", "vdso" or "kallsyms" in it.
inline std::vector<std::filesystem::path> cache_entries(const binaries::SearchPaths& paths,
                                                        std::string_view build_id,
                                                        const std::string& board_path = "") {
  if (build_id.empty()) return {};
  std::vector<std::filesystem::path> caches = paths.symbols;
  if (const char* home = std::getenv("HOME")) caches.emplace_back(std::string(home) + "/.debug");
  std::vector<std::filesystem::path> entries;
  for (const std::filesystem::path& cache : caches) {
    entries.push_back(cache / binaries::build_id_path(build_id).replace_extension());
    // That link leads to only one of the jitted functions that share a build id.
    if (!model::is_jitted(board_path)) continue;
    entries.push_back(cache / std::filesystem::path(board_path).relative_path() /
                      support::to_hex(build_id));
  }
  return entries;
}

}  // namespace flame::host::perf_data
