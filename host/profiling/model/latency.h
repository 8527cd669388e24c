#pragma once

// What a Profile knows of single waits and spans. Its measures only add up their time.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "host/profiling/model/measure.h"
#include "host/profiling/model/thread_state.h"

namespace flame::host::model {

// The one frame, before the state's, of a wait that has no stack.
inline constexpr std::string_view kNoStackName = "[stack not recorded]";

// What ended a sleep. It is what the kernel saw, and never a guess.
struct Waker {
  enum class Kind : uint8_t { kThread, kInterrupt, kTimer };

  Kind kind = Kind::kThread;
  ThreadId thread = 0;  // Only for kThread.
  // It has no state's frame. Frames of the kernel and the C library are Frame::wait_mechanism.
  StackId stack = kEmptyStack;
  // Only in WaitCause::earlier_wakers: how long before the next wake-up in the chain this one came.
  uint64_t lead_ns = 0;
};

struct RanInstead {
  std::optional<ThreadId> thread;  // Nothing while the CPU was idle.
  uint64_t duration_ns = 0;
};

struct WaitCause {
  std::optional<Waker> waker;
  // Longest first. A sleep has them only without Scheduling::has_wakeups: they ran up to its end,
  // so the thread may have been waiting for them.
  std::vector<RanInstead> ran_instead;
  // For a waker outside the target, whose waits are unknown: what woke it, what woke that, and so
  // on.
  std::vector<Waker> earlier_wakers;
};

// One stay of a thread in one state off the CPU.
struct Wait {
  uint64_t start_ns = 0;  // Since the recording began.
  uint64_t duration_ns = 0;
  ThreadId thread = 0;
  uint32_t cpu = 0;
  StackId stack = kEmptyStack;  // As in the off-cpu measure, so it ends in the state's frame.
  // Above 1, the board summed this many short waits of nearly one length.
  uint32_t count = 1;
  uint32_t cause = 0;  // Index into Scheduling::causes.
  ThreadState state = ThreadState::kSleeping;
  bool has_borrowed_stack = false;  // From a wait of the thread that was about as long.
  bool is_partial = false;          // Its start or end was not seen, so it lasted longer.
  bool has_rough_start = false;     // True of every sum, even of one wait. It has no cause.

  uint64_t end_ns() const { return start_ns + duration_ns; }
};

struct RunQueueTime {
  ThreadId thread = 0;
  uint64_t duration_ns = 0;
};

struct Scheduling {
  bool has_wakeups = false;  // Otherwise a sleep includes the wait for a CPU that follows it.
  // The board summed some short waits without counting them, as version 1 did. They are left out.
  bool lacks_short_waits = false;
  // Those of one thread are in order of time. A filter keeps a wait whole or not at all.
  std::vector<Wait> waits;
  // What filters took from `waits`. It still says what is usual, and what a waker was waiting for.
  std::vector<Wait> filtered_out;
  std::vector<WaitCause> causes{WaitCause{}};
  // The kernel's own totals, runnable and preempted, for the whole recording; one for each thread.
  std::vector<RunQueueTime> run_queue_times;
};

// A frame, a request or a call, which the program or a uprobe marked. Spans of a thread may nest.
struct Span {
  uint64_t start_ns = 0;
  uint64_t duration_ns = 0;
  ThreadId thread = 0;
  StringId name = 0;
  // Above 1, they came too fast to send each. It stands for this many of its thread and name,
  // within 3.2% of its length, so a count or a percentile must weigh it so.
  uint32_t count = 1;

  uint64_t end_ns() const { return start_ns + duration_ns; }
};

}  // namespace flame::host::model
