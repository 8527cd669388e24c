#pragma once

#include <linux/perf_event.h>

#include <vector>

#include "agent/output/notice.h"
#include "agent/perf/events/event_names.h"
#include "agent/perf/perf_kernel.h"
#include "proto/control.pb.h"

namespace flame::agent::perf {

class Tracer;

// With frame pointers, enough stack for the host to repair the first links of the chain.
inline constexpr uint32_t kFramePointerStackBytes = 512;

// One perf event to open for each target, on each of its CPUs.
struct EventSource {
  perf_event_attr attr{};
  std::vector<uint32_t> cpus;
  uint32_t event = 0;          // Index into EventPlan::events.
  bool is_cpu_wide = false;    // Opened for every thread, whatever the target.
  bool is_expendable = false;  // See Tracer::is_expendable.
  bool is_on_demand = false;   // See Tracer::is_on_demand.
  bool watches_board = false;  // See Tracer::watches_board.
  Tracer* tracer = nullptr;    // Receives its samples. If null, they are written unchanged.
  size_t tracer_attr = 0;
  // For a clock or cycles with a fixed period: the CPU time between two samples.
  uint64_t period_ns = 0;
  enum class Pace : uint8_t {
    kOnly,
    kSlow,  // Only one of these two is enabled at a time: see sample_without_bias.
    kFast,
  } pace = Pace::kOnly;
  double worth = 1;                    // The weight of one of its samples, in recorded samples.
  bool only_times_interrupts = false;  // Its samples have no stacks, and are not recorded.

  bool is_on(uint32_t cpu) const;
  events::EventSpec spec() const { return {.type = attr.type, .config = attr.config}; }
  bool measures_cpu_time() const { return spec().measures_cpu_time() && !only_times_interrupts; }
};

// Events that this kernel is known to accept, with notices of the features that were dropped.
struct EventPlan {
  // The template for every event: cpu-clock with a period of 1, and all the stacks that were
  // requested and that the kernel allows.
  perf_event_attr base{};
  std::vector<uint32_t> cpus;       // Where to sample.
  std::vector<wire::Event> events;  // As the header lists them.
  std::vector<EventSource> sources;
  std::vector<output::Notice> notices;
  // Mappings, names, forks and exits come from every process, whatever the target.
  bool follows_every_process = false;

  bool has_per_thread_sources() const;
  bool has_kernel_stacks() const;
  bool has_user_chain() const { return base.exclude_callchain_user == 0; }
};

// The CPUs given with -C, or all. Throws Error if one is not online.
std::vector<uint32_t> chosen_cpus(const wire::StartRecording& request,
                                  const std::vector<uint32_t>& online);

bool uses_uprobes(const wire::StartRecording& request);

// Plans the sampled events. `scope` is kEveryThread for the whole system, else kThisThread.
// Throws Error.
EventPlan choose_events(const wire::StartRecording& request, pid_t scope,
                        const std::vector<uint32_t>& online, PerfKernel& kernel);

}  // namespace flame::agent::perf
