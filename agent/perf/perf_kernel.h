#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "agent/perf/counter_reservation.h"
#include "common/base/unique_fd.h"

namespace flame::agent::perf {

inline constexpr pid_t kThisThread = 0;
inline constexpr pid_t kEveryThread = -1;

// Sets errno on failure: EMFILE shortly before descriptors run out, or one of CounterReservation's
// codes. Hardware events need a CounterReservation on this thread; a PerfKernel holds one.
base::UniqueFd open_perf_event(const perf_event_attr& attr, pid_t tid, uint32_t cpu);

// What an event did under a busy loop.
struct Trial {
  int error = 0;  // The errno from opening it.
  bool was_scheduled = false;
  uint64_t count = 0;
  int samples = 0;
  uint64_t running_ns = 0;
};

// The kernel calls that choosing an event needs. Tests override them to imitate other boards. A
// counter that it has tried stays reserved for its thread, so that the plan can be opened later.
class PerfKernel {
 public:
  virtual ~PerfKernel() = default;

  // Opens the event and closes it again. Returns 0, or the errno.
  virtual int try_open(const perf_event_attr& attr, pid_t tid, uint32_t cpu);
  // Runs a busy loop on `cpu` under the event. True if that gave no samples; false if it did, or
  // if this thread may not run there.
  virtual bool is_silent(const perf_event_attr& attr, uint32_t cpu);
  // Runs a busy loop on `cpu` under the event for `cpu_ns`, or until it has sampled a few times.
  // Nothing if this thread may not run there.
  virtual std::optional<Trial> run_trial(const perf_event_attr& attr, uint32_t cpu,
                                         uint64_t cpu_ns);
  // The cycle rate of `cpu` at its highest clock. `attr` is a cycles event.
  virtual std::optional<uint64_t> most_cycles_per_second(const perf_event_attr& attr, uint32_t cpu);
  // The length of a tick, on a kernel without high-resolution timers.
  virtual uint64_t timer_resolution_ns();
  // A number in /proc/sys/kernel.
  virtual std::optional<int64_t> setting(const std::string& name);
  virtual bool has_seccomp_filter();
  // The format files of such tracepoints as "sched/sched_waking". Throws Error, with a remedy.
  virtual std::vector<std::string> tracepoint_formats(const std::vector<std::string>& names);

 private:
  CounterReservation counter_user_;
};

}  // namespace flame::agent::perf
