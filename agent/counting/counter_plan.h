#pragma once

#include <vector>

#include "agent/output/notice.h"
#include "agent/perf/events/event_names.h"
#include "agent/perf/perf_kernel.h"
#include "proto/control.pb.h"

namespace flame::agent::counting {

// A CPU number that means whichever CPU the thread runs on.
inline constexpr uint32_t kAnyCpu = UINT32_MAX;

struct PlannedCounter {
  wire::Counter description;
  perf_event_attr attr{};
  std::vector<uint32_t> cpus;  // Opened once per CPU. Empty if the event is unsupported.
};

struct CounterPlan {
  std::vector<PlannedCounter> counters;
  // task-clock, in a form that the kernel accepts from this user.
  perf_event_attr clock{};
  std::vector<output::Notice> notices;
};

struct CountingBoard {
  std::vector<uint32_t> online;
  bool has_mixed_cores = false;  // Each type of core has a PMU of its own.
  events::EventDirs directories;
};

CountingBoard read_counting_board(const events::EventDirs& directories = {});

// Finds how each event can be counted in `scope`, which is kThisThread or kEveryThread. Throws
// Error for an unknown event, or if nothing at all may be counted.
CounterPlan plan_counters(const wire::StartRecording& request, pid_t scope,
                          const CountingBoard& board, perf::PerfKernel& kernel);

}  // namespace flame::agent::counting
