#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#include "agent/perf/word_at.h"
#include "common/arch/arch.h"

namespace flame::agent::perf {

// By the numbers of asm/perf_regs.h.
inline constexpr int kStackPointer = arch::kNative.perf_number(arch::kNative.sp);
inline constexpr int kProgramCounter = arch::kNative.perf_number(arch::kRegPc);

// 0 where the sample has no registers.
[[gnu::always_inline]] inline uint64_t register_value(std::string_view registers, uint64_t mask,
                                                      int number) {
  const size_t at = std::popcount(mask & ((uint64_t{1} << number) - 1)) * sizeof(uint64_t);
  return at + sizeof(uint64_t) <= registers.size() ? word_at(&registers[at]) : 0;
}

}  // namespace flame::agent::perf
