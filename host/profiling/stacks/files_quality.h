#pragma once

#include <cstdint>

#include "host/profiling/binaries/binary_finder.h"

namespace flame::host::stacks {

// How much the files of one binary can tell. A recording keeps it with its analysis, so that a
// later reader knows whether its own files are worth reading.
struct FilesQuality {
  enum class Symbols : uint8_t { kNone, kTable, kDebugInfo };

  Symbols symbols = Symbols::kNone;
  bool has_code = false;
  uint64_t richest_file_bytes = 0;  // Files of one build and one size hold the same.
  bool lacks_split_dwarf = false;
  bool has_split_units = false;  // Whether or not their files were found.
  model::FoundIn found_in = model::FoundIn::kElsewhere;
};

FilesQuality quality_of(const binaries::FoundBinary& found);
bool may_improve_on(const FilesQuality& now, const FilesQuality& stored);
// What names taken from the better of the two amount to.
FilesQuality best_of(const FilesQuality& now, const FilesQuality& stored);
model::SymbolStatus status_of(const FilesQuality& quality);

}  // namespace flame::host::stacks
