#pragma once

#include <array>
#include <map>
#include <unordered_map>
#include <vector>

#include "agent/perf/tracer.h"
#include "agent/record/off_cpu/off_cpu_accounting.h"
#include "agent/record/off_cpu/sched_tracepoints.h"
#include "agent/record/off_cpu/thread_names.h"
#include "agent/record/off_cpu/waker_stack_events.h"

namespace flame::agent::off_cpu {

// Writes a sample as a wait's stack, and returns its id.
using WriteStack = std::function<uint64_t(wire::Sample&, perf::TracerOutput&)>;

// Ends the target's sleeps at their wake-ups, and says what woke them. It sees the samples of every
// process. Of one outside the target it passes on the ids, the name and the kernel's frames only.
class Wakers {
 public:
  enum Attr : size_t {
    kByThread,
    kByInterrupt,  // Only these have the kernel's frames, which tell a timer from a device.
    kMigration,
    kWithStack,  // See WakerStackEvents.
    kAttrCount,
  };

  // All that it refers to outlives it.
  Wakers(const SchedTracepoints& tracepoints, const perf_event_attr& base,
         OffCpuAccounting& accounting, ThreadNames& names, WriteStack write_stack);

  static perf_event_attr attr(Attr which, const SchedTracepoints& tracepoints,
                              const perf_event_attr& base);
  const std::vector<perf_event_attr>& attrs() const { return attrs_; }
  static void on_opened(Attr which, int event);
  void lend(const perf::Tracer::OpenForThread& open) { open_ = open; }
  WakerStackEvents& stack_events() { return stack_events_; }

  void on_sample(Attr which, const perf::RingRecord& record, perf::TracerOutput& output);
  void tick(uint64_t time_ns);

 private:
  using Kind = wire::Waker::Kind;
  using Chain = std::vector<uint64_t>;

  static constexpr uint32_t kWritesPerTick = 125;
  static constexpr uint32_t kMostSavedWrites = 1000;

  struct OutsideWakeup {
    uint64_t time_ns = 0;
    Kind kind = wire::Waker::KIND_THREAD;
    Task waker;
  };

  struct WakerStack {
    Wakeup wakeup;
    wire::Sample sample;  // If the waker is the target's,
    Chain chain;          // and if not.
  };

  uint64_t write_thread_stack(WakerStack& stack, bool is_for_long_sleep,
                              perf::TracerOutput& output);
  std::vector<base::UniqueFd> open_stack_events(const std::string& filter) const;
  Kind read_interrupt(const perf::TracepointSample& sample, perf::TracerOutput& output);
  void describe(OutsideWakeup link, uint64_t wait_began_ns, wire::Waker& out);
  uint64_t write_kernel_stack(const Chain& chain, perf::TracerOutput& output);

  SchedTracepoints tracepoints_;
  std::vector<perf_event_attr> attrs_;
  OffCpuAccounting& accounting_;
  ThreadNames& names_;
  WriteStack write_stack_;
  perf::Tracer::OpenForThread open_;
  WakerStackEvents stack_events_;
  Chain chain_;  // The kernel's frames of the sample in hand, innermost first.
  // By the woken thread's id. Each is needed only for the microseconds until the other sample.
  std::array<WakerStack, 32> last_stacks_;
  // How many whole stacks may be written, for short sleeps and for long ones.
  std::array<uint32_t, 2> writes_left_{kMostSavedWrites, kMostSavedWrites};
  // What each frame says of an interrupt: nothing, or that its handler begins there.
  std::unordered_map<uint64_t, std::optional<Kind>> handlers_;
  std::map<Chain, uint64_t> kernel_stack_ids_;
  uint64_t chunk_of_ids_ = 0;
  std::unordered_map<uint32_t, OutsideWakeup> outside_wakeups_;  // The last of each woken thread.
};

}  // namespace flame::agent::off_cpu
