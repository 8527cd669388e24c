#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "agent/perf/perf_records.h"
#include "agent/record/off_cpu/cpu_history.h"

namespace flame::agent::off_cpu {

struct Wakeup {
  uint64_t time_ns = 0;
  uint32_t woken_tid = 0;
  // Whatever had the CPU, which in an interrupt had no part in the wake-up.
  Task current;
  bool in_interrupt = false;
};

struct Migration {
  uint32_t tid = 0;
  uint32_t cpu = 0;
};

// Reads the samples of sched:sched_waking, which fires in the waker, and sched:sched_migrate_task.
// Their thread ids are those of the first pid namespace.
class SchedTracepoints {
 public:
  // For the kernel's filters. The bits are TRACE_FLAG_HARDIRQ, _SOFTIRQ and _NMI.
  static constexpr uint32_t kInterruptFlags = 0x08 | 0x10 | 0x40;
  static constexpr char kInInterrupt[] = "(common_flags & 88)";
  static constexpr char kInThread[] = "!(common_flags & 88)";

  // Takes the text of their format files. Throws Error if a field is missing.
  SchedTracepoints(std::string_view waking_format, std::string_view migration_format);

  uint64_t waking_id() const { return waking_id_; }
  uint64_t migration_id() const { return migration_id_; }
  // Both throw Error for a sample that is too short.
  Wakeup wakeup_of(const perf::TracepointSample& sample, uint64_t time_ns) const;
  Migration migration_of(const perf::TracepointSample& sample) const;

 private:
  uint64_t waking_id_;
  uint64_t migration_id_;
  size_t flags_at_;
  size_t current_at_;
  size_t woken_at_;
  size_t migrant_at_;
  size_t destination_at_;
};

// Elsewhere, other processes have the idle task's id, and tracepoints give other ids than perf.
bool is_in_first_pid_namespace();

}  // namespace flame::agent::off_cpu
