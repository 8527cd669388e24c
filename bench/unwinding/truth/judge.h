#pragma once

#include <array>
#include <string>
#include <vector>

#include "bench/unwinding/truth/trace.h"
#include "bench/unwinding/truth/verdict.h"
#include "host/profiling/binaries/elf_file.h"

namespace flame::truth {

enum class Files : uint8_t {
  kStripped,    // Those that ran.
  kUnstripped,  // Also FILE.full where there is one, as -s would give it.
};

struct Judgement {
  std::array<size_t, 4> counts{};  // By Verdict.
  // One for each address at which a stack went wrong or was cut, with an example.
  std::vector<std::string> faults;
};

// Unwinds the sample that the agent would send in each state, and compares it with the truth.
Judgement judge_trace(Trace trace, Files files);

// "name+offset" for a link-time address. Empty outside every function symbol.
std::string symbol_at(const host::binaries::ElfFile& file, uint64_t address);

}  // namespace flame::truth
