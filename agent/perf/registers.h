#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "common/arch/arch.h"

namespace flame::agent::perf {

// By the numbers of asm/perf_regs.h.
inline constexpr int kStackPointer = arch::kNative.perf_number(arch::kNative.sp);
inline constexpr int kProgramCounter = arch::kNative.perf_number(arch::kRegPc);

// 0 where the sample has no registers.
inline uint64_t register_value(std::string_view registers, uint64_t mask, int number) {
  uint64_t value = 0;
  const size_t at = std::popcount(mask & ((uint64_t{1} << number) - 1)) * sizeof value;
  if (at + sizeof value <= registers.size()) std::memcpy(&value, &registers[at], sizeof value);
  return value;
}

}  // namespace flame::agent::perf
