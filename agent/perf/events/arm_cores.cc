// The codes are those of Linux's tools/perf/pmu-events/arch/arm64/arm and of Arm's gator.

#include <algorithm>

#include "agent/os/system.h"
#include "agent/perf/events/core_family.h"
#include "common/options/recording_options.h"

namespace flame::agent::events {
namespace arm {
namespace {

using enum wire::Meaning;

constexpr CoreModels kA53 = 1 << 0;
constexpr CoreModels kA55 = 1 << 1;
constexpr CoreModels kA72 = 1 << 2;
constexpr CoreModels kA76 = 1 << 3;
constexpr CoreModels kEveryModel = kA53 | kA55 | kA72 | kA76;

constexpr uint64_t kArmImplementer = 0x41;
constexpr std::pair<uint64_t, CoreModels> kParts[] = {
    {0xd03, kA53}, {0xd05, kA55}, {0xd08, kA72}, {0xd0b, kA76}};

constexpr CoreEvent kEvents[] = {
    {MEANING_PREDICTABLE_BRANCHES, kEveryModel, 0x12},
    {MEANING_PREDICTABLE_BRANCH_MISSES, kEveryModel, 0x10},
    {MEANING_RETIRED_BRANCHES, kA55 | kA76, 0x21},
    {MEANING_RETIRED_BRANCH_MISSES, kA55 | kA76, 0x22},
    {MEANING_L1I_MISSES, kEveryModel, 0x01},
    {MEANING_L1D_ACCESSES, kEveryModel, 0x04},
    {MEANING_L1D_MISSES, kEveryModel, 0x03},
    {MEANING_L2_ACCESSES, kEveryModel, 0x16},
    {MEANING_L2_MISSES, kEveryModel, 0x17},
    {MEANING_LAST_LEVEL_READ_MISSES, kA55 | kA76, 0x37},
    {MEANING_DTLB_MISSES, kEveryModel, 0x05},
    {MEANING_DATA_PAGE_WALKS, kA55 | kA76, 0x34},
    {MEANING_FRONTEND_STALLS, kA55 | kA76, 0x23},
    {MEANING_BACKEND_STALLS, kA55 | kA76, 0x24},
    {MEANING_ICACHE_STALLS, kA53 | kA55, 0xe1},
    {MEANING_ITLB_STALLS, kA53 | kA55, 0xe2},
    {MEANING_PREDECODE_STALLS, kA53 | kA55, 0xe3},
    {MEANING_OTHER_FRONTEND_STALLS, kA53, 0xe0},
    {MEANING_LOAD_STALLS, kA53 | kA55, 0xe7},
    {MEANING_LOAD_CACHE_STALLS, kA55, 0xe9},
    {MEANING_LOAD_TLB_STALLS, kA55, 0xea},
    {MEANING_STORE_STALLS, kA53 | kA55, 0xe8},
    {MEANING_STORE_BUFFER_STALLS, kA55, 0xeb},
    {MEANING_STORE_TLB_STALLS, kA55, 0xec},
    {MEANING_INTERLOCK_STALLS, kA55, 0xe4},
    {MEANING_ADDRESS_STALLS, kA53 | kA55, 0xe5},
    {MEANING_FP_STALLS, kA53 | kA55, 0xe6},
    {MEANING_OTHER_INTERLOCK_STALLS, kA53, 0xe4},
};

// Each core has six counters beside that for cycles, and instructions take one of them.
constexpr DefaultCoreEvents kDefaults[] = {
    {kA55 | kA76,
     "retired-branch-misses,cache-references,cache-misses,frontend-stalls,backend-stalls"},
    {kEveryModel, "predictable-branches,branch-misses,cache-references,cache-misses,l2-misses"},
};

// An emulator claims a real core's MIDR, and counts 0 for any code. It lacks this event, which the
// architecture requires of a core with a cache.
bool has_real_pmu(uint32_t cpu, const EventDirs& directories) {
  return std::ranges::any_of(os::list_dir(directories.pmus), [&](const std::string& name) {
    const std::string directory = directories.pmus + "/" + name;
    const std::string cpus = os::read_first_line(directory + "/cpus");
    return !cpus.empty() && std::ranges::count(options::parse_cpu_list(cpus), cpu) != 0 &&
           !os::read_first_line(directory + "/events/l1d_cache_refill").empty();
  });
}

CoreModels identify(uint32_t cpu, const CpuinfoFields& fields, size_t /*cpu_count*/,
                    const EventDirs& directories) {
  if (os::parse_hex(fields["CPU implementer"]) != kArmImplementer) return 0;
  for (const auto& [part, model] : kParts) {
    if (os::parse_hex(fields["CPU part"]) == part)
      return has_real_pmu(cpu, directories) ? model : 0;
  }
  return 0;
}

// The kernel maps these itself, so the names hold on any core. This only makes them more exact.
wire::Meaning generic_meaning(const EventSpec& event, CoreModels models,
                              const EventDirs& /*directories*/) {
  if (models == 0 || event.type != PERF_TYPE_HARDWARE) return MEANING_AS_NAMED;
  switch (event.config) {
    case PERF_COUNT_HW_CACHE_REFERENCES:
      return MEANING_L1D_ACCESSES;
    case PERF_COUNT_HW_CACHE_MISSES:
      return MEANING_L1D_MISSES;
    case PERF_COUNT_HW_BRANCH_MISSES:
      return MEANING_PREDICTABLE_BRANCH_MISSES;
    default:
      return MEANING_AS_NAMED;
  }
}

}  // namespace
}  // namespace arm

constinit const CoreFamily kArmCoreFamily{arm::identify, arm::generic_meaning, arm::kEvents,
                                          arm::kDefaults};

}  // namespace flame::agent::events
