#pragma once

#include <cstddef>

namespace flame::host::support {

// A longer cell overflows its column, so that one long name does not widen every row.
inline constexpr size_t kMaxPaddedColumns = 256;

// Of a name in a table. Template instances run to thousands; JSON and CSV have them whole.
inline constexpr size_t kMaxNameColumns = 72;

// Of a name in an SVG, where each of its boxes repeats it.
inline constexpr size_t kMaxDrawnNameColumns = 4096;

}  // namespace flame::host::support
