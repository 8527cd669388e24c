#include "host/stat/meanings.h"

#include <algorithm>

namespace flame::host::stat {
namespace {

constexpr MeaningFacts::Basis kPerInstruction = MeaningFacts::kInstructions;
constexpr MeaningFacts::Basis kPerCycle = MeaningFacts::kCycles;

constexpr MeaningFacts kMeanings[] = {
    {wire::MEANING_USER_CYCLES, "cycles in user mode", kPerCycle, "cycles_percent"},
    {wire::MEANING_SUPERVISOR_CYCLES, "cycles in the kernel", kPerCycle, "cycles_percent"},
    {wire::MEANING_MACHINE_CYCLES, "cycles in firmware", kPerCycle, "cycles_percent"},
    {wire::MEANING_CONDITIONAL_BRANCHES, "conditional branches"},
    {wire::MEANING_CONDITIONAL_BRANCH_MISSES, "mispredicted conditional branches", kPerInstruction,
     "branch_miss_percent", wire::MEANING_CONDITIONAL_BRANCHES},
    {wire::MEANING_JUMPS, "indirect jumps"},
    {wire::MEANING_JUMP_MISSES, "mispredicted indirect jumps", kPerInstruction, "miss_percent",
     wire::MEANING_JUMPS},
    {wire::MEANING_PREDICTABLE_BRANCHES, "predictable branches"},
    {wire::MEANING_PREDICTABLE_BRANCH_MISSES, "mispredicted branches, retired or not",
     kPerInstruction, "branch_miss_percent", wire::MEANING_PREDICTABLE_BRANCHES},
    {wire::MEANING_RETIRED_BRANCHES, "retired branches"},
    {wire::MEANING_RETIRED_BRANCH_MISSES, "mispredicted branches that retired", kPerInstruction,
     "branch_miss_percent", wire::MEANING_RETIRED_BRANCHES},
    {wire::MEANING_BRANCH_TARGET_MISSES, "branches and jumps whose target was mispredicted",
     kPerInstruction},
    {wire::MEANING_L1I_ACCESSES, "L1 instruction cache accesses"},
    {wire::MEANING_L1I_MISSES, "L1 instruction cache misses", kPerInstruction, "l1i_miss_percent",
     wire::MEANING_L1I_ACCESSES},
    {wire::MEANING_L1D_ACCESSES, "L1 data cache accesses"},
    {wire::MEANING_L1D_MISSES, "L1 data cache misses", kPerInstruction, "cache_miss_percent",
     wire::MEANING_L1D_ACCESSES},
    {wire::MEANING_L1D_LOADS, "L1 data cache reads"},
    {wire::MEANING_L1D_LOAD_MISSES, "reads that miss the L1 data cache", kPerInstruction,
     "miss_percent", wire::MEANING_L1D_LOADS},
    {wire::MEANING_L1D_STORES, "L1 data cache writes"},
    {wire::MEANING_L1D_STORE_MISSES, "writes that miss the L1 data cache", kPerInstruction,
     "miss_percent", wire::MEANING_L1D_STORES},
    {wire::MEANING_L1D_WRITEBACKS, "lines written back from the L1 data cache", kPerInstruction},
    {wire::MEANING_L1_MISSES, "misses of both L1 caches", kPerInstruction},
    {wire::MEANING_L1_BUSY_CYCLES, "cycles in which an L1 cache was busy", kPerCycle,
     "cycles_percent"},
    {wire::MEANING_L2_ACCESSES, "L2 cache accesses"},
    {wire::MEANING_L2_MISSES, "L2 cache misses", kPerInstruction, "miss_percent",
     wire::MEANING_L2_ACCESSES},
    {wire::MEANING_L2_LOADS, "L2 cache reads"},
    {wire::MEANING_L2_LOAD_MISSES, "reads that miss the L2 cache", kPerInstruction, "miss_percent",
     wire::MEANING_L2_LOADS},
    {wire::MEANING_L2_STORES, "L2 cache writes"},
    {wire::MEANING_L2_STORE_MISSES, "writes that miss the L2 cache", kPerInstruction,
     "miss_percent", wire::MEANING_L2_STORES},
    {wire::MEANING_LAST_LEVEL_READ_MISSES, "reads that miss the last-level cache", kPerInstruction},
    {wire::MEANING_ITLB_MISSES, "instruction TLB misses", kPerInstruction},
    {wire::MEANING_DTLB_MISSES, "data TLB misses, of loads and stores together", kPerInstruction},
    {wire::MEANING_LOAD_TLB_MISSES, "loads that miss the data TLB", kPerInstruction},
    {wire::MEANING_STORE_TLB_MISSES, "stores that miss the data TLB", kPerInstruction},
    {wire::MEANING_L2_TLB_MISSES, "misses of the TLB that code and data share", kPerInstruction},
    {wire::MEANING_DATA_PAGE_WALKS, "page table walks for data", kPerInstruction},
    {wire::MEANING_STORE_INSTRUCTIONS, "store instructions", kPerInstruction},
    {wire::MEANING_ALU_INSTRUCTIONS,
     "integer ALU instructions, which a C910 counts before they retire", kPerInstruction},
    {wire::MEANING_MEMORY_INSTRUCTIONS, "loads and stores, which a C910 counts before they retire",
     kPerInstruction},
    {wire::MEANING_VECTOR_INSTRUCTIONS,
     "vector instructions, which a C910 counts before they retire", kPerInstruction},
    {wire::MEANING_FP_INSTRUCTIONS,
     "floating-point instructions, which a C910 counts before they retire", kPerInstruction},
    {wire::MEANING_MISALIGNED_ACCESSES, "misaligned loads and stores", kPerInstruction},
    {wire::MEANING_MISALIGNED_LOADS, "misaligned loads", kPerInstruction},
    {wire::MEANING_MISALIGNED_STORES, "misaligned stores", kPerInstruction},
    {wire::MEANING_MISALIGNED_LOAD_TRAPS, "misaligned loads that trap to firmware"},
    {wire::MEANING_MISALIGNED_STORE_TRAPS, "misaligned stores that trap to firmware"},
    {wire::MEANING_ILLEGAL_INSTRUCTION_TRAPS,
     "instructions that the core lacks, which trap to firmware"},
    {wire::MEANING_SPECULATION_FAILURES, "failed speculation on the order of loads and stores",
     kPerInstruction},
    {wire::MEANING_PIPELINE_FLUSHES, "pipeline flushes", kPerInstruction},
    {wire::MEANING_REPLAYS, "instructions that had to be issued again", kPerInstruction},
    {wire::MEANING_FRONTEND_STALLS, "cycles stalled waiting for an instruction", kPerCycle,
     "frontend_stall_percent"},
    {wire::MEANING_BACKEND_STALLS, "cycles in which an instruction was ready and could not issue",
     kPerCycle, "backend_stall_percent"},
    {wire::MEANING_FETCH_STALLS,
     "cycles in which fetch delivered nothing, even if decode held it back", kPerCycle,
     "overlapping_stall_percent"},
    {wire::MEANING_DECODE_STALLS, "cycles in which decode passed nothing on, even if it was empty",
     kPerCycle, "overlapping_stall_percent"},
    {wire::MEANING_FENCE_STALLS, "cycles stalled on a fence", kPerCycle, "stall_percent"},
    {wire::MEANING_ICACHE_STALLS, "cycles stalled on an instruction cache miss", kPerCycle,
     "stall_percent"},
    {wire::MEANING_ITLB_STALLS, "cycles stalled on an instruction TLB miss", kPerCycle,
     "stall_percent"},
    {wire::MEANING_PREDECODE_STALLS, "cycles stalled on a pre-decode error", kPerCycle,
     "stall_percent"},
    {wire::MEANING_OTHER_FRONTEND_STALLS, "cycles stalled in the front end for any other reason",
     kPerCycle, "stall_percent"},
    {wire::MEANING_DCACHE_STALLS, "cycles stalled on the data cache", kPerCycle, "stall_percent"},
    {wire::MEANING_LOAD_STALLS, "cycles stalled on a load", kPerCycle, "stall_percent"},
    {wire::MEANING_LOAD_CACHE_STALLS, "cycles stalled on a load that missed the cache", kPerCycle,
     "stall_percent"},
    {wire::MEANING_LOAD_TLB_STALLS, "cycles stalled on a load that missed the TLB", kPerCycle,
     "stall_percent"},
    {wire::MEANING_STORE_STALLS, "cycles stalled on a store", kPerCycle, "stall_percent"},
    {wire::MEANING_STORE_BUFFER_STALLS, "cycles stalled on a full store buffer", kPerCycle,
     "stall_percent"},
    {wire::MEANING_STORE_TLB_STALLS, "cycles stalled on a store that missed the TLB", kPerCycle,
     "stall_percent"},
    {wire::MEANING_INTERLOCK_STALLS, "cycles stalled on any earlier result", kPerCycle,
     "stall_percent"},
    {wire::MEANING_ADDRESS_STALLS, "cycles stalled on a result that an address needs", kPerCycle,
     "stall_percent"},
    {wire::MEANING_FP_STALLS, "cycles stalled on a floating-point or SIMD result", kPerCycle,
     "stall_percent"},
    {wire::MEANING_LONG_LATENCY_STALLS, "cycles stalled on a result of long latency", kPerCycle,
     "stall_percent"},
    {wire::MEANING_MULDIV_STALLS, "cycles stalled on a multiplication or division", kPerCycle,
     "stall_percent"},
    {wire::MEANING_OTHER_INTERLOCK_STALLS, "cycles stalled on any other earlier result", kPerCycle,
     "stall_percent"},
};

}  // namespace

wire::Meaning checked_meaning(int number) {
  return wire::Meaning_IsValid(number) ? static_cast<wire::Meaning>(number) : wire::MEANING_UNKNOWN;
}

const MeaningFacts* facts_of(wire::Meaning meaning) {
  const auto* facts = std::ranges::find(kMeanings, meaning, &MeaningFacts::meaning);
  return facts == std::end(kMeanings) ? nullptr : facts;
}

std::string describe_meaning(wire::Meaning meaning) {
  if (meaning == wire::MEANING_UNKNOWN)
    return "an event that is not known for this core and firmware";
  const MeaningFacts* facts = facts_of(meaning);
  return facts == nullptr ? "" : facts->description;
}

}  // namespace flame::host::stat
