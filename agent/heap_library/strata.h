#pragma once

#include <cstddef>
#include <cstdint>

namespace flame::agent::heap_library {

constexpr uint32_t mix(uint32_t number) {
  number = (number ^ number >> 16) * 0x7feb352d;
  number = (number ^ number >> 15) * 0x846ca68b;
  return number ^ number >> 16;
}

// Samples a stream of requests by bytes. The stream is cut into strata, and in each one byte is
// drawn, whose block weighs the whole stratum. So no rhythm in the program can fool it, and the
// weights add up to within a stratum of the truth. A block as large as a stratum weighs itself.
//
// It is valid when all zero. The mean of a weight is the block's size whatever the shifts are.
template <typename Count>
struct Strata {
  // `next_shift` is the logarithm of the next stratum's size. Returns 0 for a block that is
  // skipped.
  size_t weigh(size_t bytes, uint32_t next_shift, const auto& draw) {
    if (bytes >> shift != 0) {
      if (next_shift != shift) begin(next_shift, draw());
      return bytes;
    }
    size_t weight = 0;
    while (bytes >= countdown) {
      bytes -= countdown;
      if (from_drawn_byte != 0) {
        weight += size_t{1} << shift;
        countdown = from_drawn_byte - 1;
        from_drawn_byte = 0;
        continue;
      }
      begin(next_shift, draw());
      if (bytes >> shift != 0) return weight + bytes;
    }
    countdown -= bytes;
    return weight;
  }

  void begin(uint32_t new_shift, uint32_t random) {
    const uint32_t bytes = 1U << new_shift;
    shift = new_shift;
    countdown = (random & (bytes - 1)) + 1;
    from_drawn_byte = bytes - countdown + 1;
  }

  // Up to the drawn byte, and after that to the stratum's end. A smaller request only lowers it.
  Count countdown;
  Count from_drawn_byte;  // To the stratum's end; 0 once that byte has been passed.
  uint8_t shift;
};

}  // namespace flame::agent::heap_library
