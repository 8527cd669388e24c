#include "agent/perf/events/event_tables.h"

namespace flame::agent::events {
namespace {

struct GenericEvent {
  const char* name;
  uint32_t type;
  uint64_t config;
};

constexpr GenericEvent kGenericEvents[] = {
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
    {"bus-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES},
    {"stalled-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
    {"stalled-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
    {"ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES},
    {"cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    {"task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
    {"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {"major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"alignment-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS},
    {"emulation-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS},
};

struct Cache {
  const char* name;
  uint64_t id;
  bool has_stores;
  bool has_prefetches;
};

constexpr Cache kCaches[] = {
    {"L1-dcache", PERF_COUNT_HW_CACHE_L1D, true, true},
    {"L1-icache", PERF_COUNT_HW_CACHE_L1I, false, true},
    {"LLC", PERF_COUNT_HW_CACHE_LL, true, true},
    {"dTLB", PERF_COUNT_HW_CACHE_DTLB, true, true},
    {"iTLB", PERF_COUNT_HW_CACHE_ITLB, false, false},
    {"branch", PERF_COUNT_HW_CACHE_BPU, false, false},
    {"node", PERF_COUNT_HW_CACHE_NODE, true, true},
};

}  // namespace

std::vector<EventSpec> generic_events() {
  std::vector<EventSpec> events;
  for (const GenericEvent& event : kGenericEvents) {
    events.push_back({event.name, event.type, event.config});
  }
  for (const Cache& cache : kCaches) {
    const auto add = [&](uint64_t operation, const char* accesses, const char* misses) {
      const uint64_t config = cache.id | operation << 8;
      events.push_back({cache.name + std::string(accesses), PERF_TYPE_HW_CACHE, config});
      events.push_back({cache.name + std::string(misses), PERF_TYPE_HW_CACHE,
                        config | PERF_COUNT_HW_CACHE_RESULT_MISS << 16});
    };
    add(PERF_COUNT_HW_CACHE_OP_READ, "-loads", "-load-misses");
    if (cache.has_stores) add(PERF_COUNT_HW_CACHE_OP_WRITE, "-stores", "-store-misses");
    if (cache.has_prefetches)
      add(PERF_COUNT_HW_CACHE_OP_PREFETCH, "-prefetches", "-prefetch-misses");
  }
  return events;
}

}  // namespace flame::agent::events
