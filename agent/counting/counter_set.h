#pragma once

#include <map>
#include <vector>

#include "agent/counting/counter_plan.h"

namespace flame::agent::counting {

// What read(2) gives for a counter.
struct KernelReading {
  uint64_t value = 0;
  uint64_t enabled_ns = 0;
  uint64_t running_ns = 0;
};

// A per-CPU counter of a thread stays enabled while the thread runs on other CPUs. This subtracts
// that time, leaving only real multiplexing. `clock` is task-clock on the same thread and CPU.
KernelReading without_time_elsewhere(KernelReading reading, const KernelReading& clock);

// The open counters of a CounterPlan. The open functions throw Error.
class CounterSet {
 public:
  CounterSet(const CounterPlan& plan, perf::PerfKernel& kernel) : plan_(plan), kernel_(kernel) {}

  void open_whole_system() { open_on(perf::kEveryThread, false); }
  // The kernel enables these counters when the process calls exec.
  void open_at_exec(pid_t pid);
  // Returns false if new threads kept appearing meanwhile, so that some may be missing.
  bool open_processes(const std::vector<pid_t>& pids);

  void enable() const;
  void disable() const;
  void read(wire::CountingSnapshot& snapshot) const;

 private:
  using Place = std::pair<pid_t, uint32_t>;  // A thread and a CPU.
  struct OpenCounter {
    uint32_t index;
    Place place;
    base::UniqueFd fd;
  };

  // False if the thread has exited.
  bool open_on(pid_t tid, bool at_exec);
  base::UniqueFd open(perf_event_attr attr, Place place, bool at_exec) const;

  const CounterPlan& plan_;
  perf::PerfKernel& kernel_;
  std::vector<OpenCounter> counters_;
  // For without_time_elsewhere. They are enabled before the counters and disabled and read after
  // them, so that the gaps never look like multiplexing.
  std::map<Place, base::UniqueFd> clocks_;
};

}  // namespace flame::agent::counting
