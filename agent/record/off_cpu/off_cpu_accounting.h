#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "proto/off_cpu.pb.h"

namespace flame::agent::off_cpu {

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

// One thread's spans that are not yet reported. Their number is bounded however often it switches.
class SpanList {
 public:
  using State = wire::OffCpu::State;
  struct Span {
    State state = wire::OffCpu::STATE_UNKNOWN;
    uint64_t duration_ns = 0;
    uint32_t cpu = 0;
    uint64_t stack_id = 0;
    bool estimated = false;
  };

  // Adds part of a span that has not ended.
  void add_part(const Span& span);
  // Adds the end of a span of `whole_ns`. A wait with no stack borrows that of a similar wait.
  void add_end(Span span, uint64_t whole_ns);
  bool empty() const { return spans_.empty(); }
  std::vector<Span> take();
  void forget_stacks() { kinds_.clear(); }

 private:
  // The spans of one state whose lengths are within a factor of two.
  struct Kind {
    std::vector<uint64_t> recent_stacks;
    size_t seen = 0;
    size_t lent = 0;
    uint64_t pooled_ns = 0;
    uint32_t cpu = 0;
  };

  void empty_pools();

  std::vector<Span> spans_;
  std::map<std::pair<State, int>, Kind> kinds_;
};

// Accounts for all of every thread's time from its context switches, which come in time order.
class OffCpuAccounting {
 public:
  using Report = std::function<void(wire::OffCpu&)>;
  using Look = std::function<ProcThreadState(uint32_t pid, uint32_t tid)>;

  // Time counts on these CPUs only.
  OffCpuAccounting(std::vector<uint32_t> cpus, Report report)
      : cpus_(std::move(cpus)), report_(std::move(report)) {}

  // Adds a thread that existed before recording began, in an unknown state.
  void on_found(const ThreadMoment& at);
  void on_birth(const ThreadMoment& at);
  void on_exec(const ThreadMoment& at);
  void on_exit(const ThreadMoment& at);
  // Call just before the switch that the stack belongs to.
  void on_stack(uint32_t tid, uint64_t stack_id);
  bool has_next_stack(uint32_t tid) const;
  void on_switch_out(const ThreadMoment& at, bool preempted);
  void on_switch_in(const ThreadMoment& at);
  // Any thread may have switched unseen between these times.
  void on_loss(uint64_t from_ns, uint64_t to_ns);

  // Polls threads whose state or stack is unknown, until a poll ends after `deadline_ns`.
  void poll_threads(uint64_t time_ns, uint64_t deadline_ns, const Look& look);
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
    uint64_t stack_id = 0;
    uint64_t next_stack_id = 0;
    bool looked_at = false;  // Polled since it entered this state.
    bool exited = false;     // Its last switches come after that, and must not revive it.
    std::optional<ProcThreadState> unconfirmed;
    std::optional<ProcThreadState> seen_runnable;
    SpanList spans;
  };

  Thread& begin(const ThreadMoment& at, State state);
  Thread* living(const ThreadMoment& at);
  static void confirm_proc_state(Thread& thread, uint64_t time_ns);
  static bool needs_look(const Thread& thread);
  SpanList::Span take_span(Thread& thread, uint64_t time_ns) const;
  void change(Thread& thread, State state, uint64_t time_ns) const;
  void send(uint32_t tid, Thread& thread);

  std::vector<uint32_t> cpus_;
  Report report_;
  std::unordered_map<uint32_t, Thread> threads_;
};

}  // namespace flame::agent::off_cpu
