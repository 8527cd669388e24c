#pragma once

#include <cstdint>
#include <cstring>

namespace flame::agent::perf {

// The kernel aligns every field of a record. Unless it knows that, a compiler for RISC-V calls
// memcpy, which takes fifty instructions for one word.
[[gnu::always_inline]] inline uint64_t word_at(const char* place) {
  struct [[gnu::may_alias]] Aligned {
    uint64_t word;
  };
  if (reinterpret_cast<uintptr_t>(place) % alignof(Aligned) == 0) [[likely]] {
    return reinterpret_cast<const Aligned*>(place)->word;
  }
  uint64_t word = 0;
  std::memcpy(&word, place, sizeof word);
  return word;
}

}  // namespace flame::agent::perf
