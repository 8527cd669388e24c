#pragma once

#include <string>

#include "host/board/cpuinfo.h"

namespace flame::host::board {

struct CoreIdentity {
  std::string name;  // Empty where unknown.
  std::string identifiers;
  std::string doubt;
};

// `cpu_count` is the board's CPU count, which rules out cores found only in single-core chips.
CoreIdentity identify_core(const CpuinfoEntry& entry, size_t cpu_count);

// True of the T-Head cores whose vector unit, if they have one, follows the 0.7.1 draft.
bool is_first_generation_thead(const CpuinfoEntry& entry);

// "riscv64", "aarch64", "armv7", "x86_64" and their like; empty where the entry does not tell.
std::string architecture_of(const CpuinfoEntry& entry);

}  // namespace flame::host::board
