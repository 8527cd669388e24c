// Frames that hold RISC-V or SVE vectors grow with the vector length, which no binary states.
#pragma once

#include <cstdint>

namespace flame::host::unwind {

// Stands for the bytes of a vector register in every offset. It is so large that ordinary
// arithmetic keeps the two parts of "48 + 2 * vlenb" apart.
inline constexpr int64_t kVectorBytes = int64_t{1} << 40;

// An SVE predicate takes an eighth of a vector.
constexpr int64_t vector_eighths_in(int64_t offset) {
  return ((offset >> 36) + 1) >> 1;
}

constexpr int64_t with_vector_length(int64_t offset, uint32_t vector_bytes) {
  const auto eighths = static_cast<uint64_t>(vector_eighths_in(offset));
  return static_cast<int64_t>(offset - eighths * (kVectorBytes / 8) + eighths * (vector_bytes / 8));
}

}  // namespace flame::host::unwind
