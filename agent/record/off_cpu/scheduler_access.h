#pragma once

#include <optional>
#include <vector>

#include "agent/perf/event_choice.h"
#include "agent/record/off_cpu/sched_tracepoints.h"
#include "common/base/unique_fd.h"

namespace flame::agent::off_cpu {

// What this kernel shows this agent of its scheduler, beyond the switches of the target's threads.
struct SchedulerAccess {
  bool sees_every_switch = false;
  bool knows_idle_task = false;  // In a container, all that is outside it looks the same.
  std::optional<SchedTracepoints> tracepoints;
  bool reads_run_queue = false;  // From /proc, which adds nothing to the tracepoints.
  // The first event of a tracepoint is slow to open, which would leave other events a head start.
  std::vector<base::UniqueFd> first_events;
};

// Adds a notice of what is missing to the plan.
SchedulerAccess find_scheduler_access(perf::EventPlan& plan, perf::PerfKernel& kernel);

}  // namespace flame::agent::off_cpu
