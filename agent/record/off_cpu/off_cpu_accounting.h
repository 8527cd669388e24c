#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "agent/record/off_cpu/cpu_history.h"
#include "agent/record/off_cpu/span_list.h"
#include "proto/off_cpu.pb.h"

namespace flame::agent::off_cpu {

// A wait this long deserves its own stack and its waker's, however often the thread has such waits.
inline constexpr uint64_t kLongWaitNs = 5'000'000;

// A thread, and where and when something happened to it.
struct ThreadMoment {
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint32_t cpu = 0;
  uint64_t time_ns = 0;
};

// A thread's state as read from /proc. It is valid only if no switch came before `time_ns`.
struct ProcThreadState {
  enum class State { kGone, kRunnable, kAsleep };
  State state = State::kGone;
  uint32_t cpu = 0;
  uint64_t cpu_ticks = 0;
  uint64_t stack_id = 0;
  uint64_t time_ns = 0;
};

// Accounts for all of every thread's time from its context switches and wake-ups, which come in
// time order.
class OffCpuAccounting {
 public:
  struct Setup {
    std::vector<uint32_t> cpus;  // Time counts on these only.
    bool has_wakeups = false;    // And migrations.
    std::function<void(wire::OffCpu&)> report;
    std::function<void(Task, wire::OtherThread&)> describe;
    // Reads the kernel's count of a thread's time in run queues. May be empty.
    std::function<std::optional<uint64_t>(Task)> read_run_queue_ns;
  };

  // A sleep that has just ended.
  struct Sleep {
    wire::OffCpu::Span* listed = nullptr;  // For its waker. Valid until the next call.
    uint64_t began_ns = 0;
    bool matters = false;  // It is worth a waker's stack.
  };

  using Look = std::function<ProcThreadState(uint32_t pid, uint32_t tid)>;

  explicit OffCpuAccounting(Setup setup);

  CpuHistory& history() { return history_; }
  bool follows(uint32_t tid) const;
  bool is_asleep(uint32_t tid) const;

  // Adds a thread that existed before recording began, in an unknown state.
  void on_found(const ThreadMoment& at);
  void on_birth(const ThreadMoment& at);
  void on_exec(const ThreadMoment& at);
  void on_exit(const ThreadMoment& at);
  // Call just before the switch that the stack belongs to.
  void on_stack(uint32_t tid, uint64_t stack_id);
  bool has_next_stack(uint32_t tid) const;
  // Whether the thread is in a wait that has no stack from its switch, and has proved long.
  bool misses_stack(uint32_t tid, uint64_t time_ns) const;
  void on_late_stack(uint32_t tid, uint64_t stack_id);
  void on_switch_out(const ThreadMoment& at, bool preempted);
  void on_switch_in(const ThreadMoment& at);
  // A second call for the same wake-up gives the same answer.
  Sleep on_wakeup(uint32_t tid, wire::Waker::Kind kind, uint64_t time_ns);
  void on_migration(uint32_t tid, uint32_t cpu, uint64_t time_ns);
  // Any thread may have switched unseen between these times.
  void on_loss(uint64_t from_ns, uint64_t to_ns);

  // Polls threads whose state or stack is unknown, until a poll ends after `deadline_ns`.
  void poll_threads(uint64_t time_ns, uint64_t deadline_ns, const Look& look);
  // Polls those that have lately gone to sleep with no stack, if `may_look` allows. It is told
  // whether the sleep has lasted longer than is usual for the thread.
  void watch_sleepers(uint64_t time_ns, const std::function<bool(bool is_overdue)>& may_look,
                      const Look& look);
  // The end of the last sleep that had no stack from its switch and was too short for poll_threads.
  uint64_t last_brief_stackless_sleep_ns() const { return last_brief_stackless_sleep_ns_; }
  // Every record up to `time_ns` must have been given. Threads that have not switched since the
  // last report are left for later, unless `all`.
  void report(uint64_t time_ns, bool all);
  void finish(uint64_t time_ns);

 private:
  using State = wire::OffCpu::State;
  struct Thread {
    uint32_t pid = 0;
    uint32_t cpu = 0;
    State state = wire::OffCpu::STATE_UNKNOWN;
    uint64_t state_began_ns = 0;
    uint64_t reported_ns = 0;   // Where `spans` starts,
    uint64_t accounted_ns = 0;  // and where it ends.
    SpanList::Stack stack;
    uint64_t next_stack_id = 0;
    uint64_t woken_early_ns = 0;           // When it was last woken while it did not seem to sleep.
    Sleep last_sleep;                      // While it is runnable.
    std::vector<CpuHistory::Stay> queues;  // While it is runnable or preempted.
    std::optional<uint64_t> run_queue_ns;  // As last read.
    bool has_run = false;                  // Since then.
    bool is_watched = false;
    uint64_t next_usual_look_ns = 0;
    bool looked_at = false;  // Polled since it entered this state.
    bool exited = false;     // Its last switches come after that, and must not revive it.
    std::optional<ProcThreadState> unconfirmed;
    std::optional<ProcThreadState> seen_runnable;
    SpanList spans;
  };

  Thread& begin(const ThreadMoment& at, State state);
  Thread* living(const ThreadMoment& at);
  static void catch_up(Thread& thread, uint64_t time_ns);
  static void confirm_proc_state(Thread& thread, uint64_t time_ns);
  static bool needs_look(const Thread& thread);
  SpanList::Span take_span(Thread& thread, uint64_t time_ns) const;
  SpanList::Added change(Thread& thread, State state, uint64_t time_ns,
                         std::optional<wire::Waker::Kind> woken_by = {});
  void name_what_ran(const std::vector<CpuHistory::Share>& shares, wire::OffCpu::Span& span) const;
  uint64_t take_run_queue_ns(uint32_t tid, Thread& thread);
  void send(uint32_t tid, Thread& thread);

  Setup setup_;
  CpuHistory history_;
  std::unordered_map<uint32_t, Thread> threads_;
  std::vector<uint32_t> watched_;
  uint64_t last_brief_stackless_sleep_ns_ = 0;
  size_t room_;  // Until the next report, as is the next.
  size_t run_queue_reads_ = 0;
};

}  // namespace flame::agent::off_cpu
