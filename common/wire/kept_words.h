#pragma once

#include <cstdint>

namespace flame::wire {

// Not zero, which as a return address would end a stack as if it were complete.
inline constexpr uint64_t kBlankWord = 1;

// The words of a stack that leave the board: zeros, code addresses and addresses further up the
// stack. Every other becomes kBlankWord.
struct KeptWords {
  // A bit for each 64 KiB, by address bits 16 to 35. Pointer authentication alters none of those.
  static constexpr int kGranuleShift = 16;
  static constexpr uint32_t kGranules = 1 << 20;
  // Far past the copy, so that a frame pointer out there still shows the copy to be too short.
  static constexpr uint64_t kStackReachBytes = 1 << 20;

  [[gnu::always_inline]] bool is_code(uint64_t word) const {
    const uint64_t granule = (word >> kGranuleShift) % kGranules;
    return (code_granules[granule / 64] >> granule % 64 & 1) != 0;
  }

  // What a function saves of its callers' frames lies above where it saves it.
  [[gnu::always_inline]] bool keeps(uint64_t word, uint64_t address) const {
    return word == 0 || word - address < kStackReachBytes || is_code(word) ||
           word - outer_start < outer_bytes;
  }

  bool operator==(const KeptWords&) const = default;

  const uint64_t* code_granules = nullptr;
  uint64_t code_version = 0;  // Changes whenever one of those bits does.
  // Where the outer frames are, if the sample has any.
  uint64_t outer_start = 0;
  uint64_t outer_bytes = 0;
};

}  // namespace flame::wire
