#pragma once

#include <cstddef>

namespace flame {

// A longer cell overflows its column, so that one long name does not widen every row.
inline constexpr size_t kMaxPaddedColumns = 256;

// Of a name in an SVG, where each of its boxes repeats it.
inline constexpr size_t kMaxDrawnNameColumns = 4096;

}  // namespace flame
