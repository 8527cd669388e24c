#include "host/profiling/stacks/files_quality.h"

#include <algorithm>

#include "host/profiling/binaries/split_dwarf.h"

namespace flame::host::stacks {

FilesQuality quality_of(const binaries::FoundBinary& found) {
  if (found.files.all.empty()) return {};
  const binaries::ElfFile& richest = *found.files.all.front();
  FilesQuality quality{.has_code = found.files.code != nullptr,
                       .richest_file_bytes = richest.image().size(),
                       .found_in = found.found_in};
  if (found.status == model::SymbolStatus::kSymbols) {
    quality.symbols = FilesQuality::Symbols::kTable;
  } else if (found.status == model::SymbolStatus::kDebugInfo) {
    quality.symbols = FilesQuality::Symbols::kDebugInfo;
  }
  quality.lacks_split_dwarf = richest.has_debug_info() && !richest.split_dwarf().is_complete();
  quality.has_split_units = richest.has_debug_info() && richest.split_dwarf().has_units();
  return quality;
}

bool may_improve_on(const FilesQuality& now, const FilesQuality& stored) {
  if (now.richest_file_bytes == 0) return false;
  if (now.symbols > stored.symbols || (now.has_code && !stored.has_code)) return true;
  return now.symbols == stored.symbols &&
         (now.richest_file_bytes != stored.richest_file_bytes || stored.lacks_split_dwarf);
}

FilesQuality best_of(const FilesQuality& now, const FilesQuality& stored) {
  const auto rank = [](const FilesQuality& quality) {
    return std::tuple(quality.symbols, !quality.lacks_split_dwarf, quality.richest_file_bytes);
  };
  FilesQuality best = rank(now) > rank(stored) ? now : stored;
  best.has_code = now.has_code || stored.has_code;
  best.found_in = std::max(now.found_in, stored.found_in);
  return best;
}

model::SymbolStatus status_of(const FilesQuality& quality) {
  if (quality.symbols == FilesQuality::Symbols::kDebugInfo) return model::SymbolStatus::kDebugInfo;
  if (quality.symbols == FilesQuality::Symbols::kTable) return model::SymbolStatus::kSymbols;
  return quality.has_code ? model::SymbolStatus::kStripped : model::SymbolStatus::kMissing;
}

}  // namespace flame::host::stacks
