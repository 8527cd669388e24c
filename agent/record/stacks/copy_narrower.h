#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <mutex>
#include <set>
#include <vector>

#include "agent/perf/event_set.h"
#include "agent/record/stacks/cpu_helper.h"

namespace flame::agent::stacks {

// Asks the kernel for less stack, for as long as no thread of the target can need more.
//
// The kernel copies until it meets a missing page, so above a thread's stack it may copy 30 KiB of
// whatever is mapped there. A stack cannot grow past the pages that it has without a page fault. So
// a twin of the sampling event, whose copy covers just those pages, takes over until the target's
// next fault. That wakes a helper, which switches back before the thread can go on. A sleeping
// thread with a deeper stack is left out of the size, and wakes the helper as soon as it runs.
class CopyNarrower {
 public:
  struct Context {
    std::function<std::vector<pid_t>()> target_pids;
    std::function<void()> on_new_events;  // Called before they are enabled.
  };

  // Whether the plan's samples come from one clock on each CPU, which can thus be swapped at once.
  static bool suits(const perf::EventPlan& plan);

  CopyNarrower(const perf::EventSource& source, perf::EventSet& events, Context context);
  ~CopyNarrower() { disarm(); }

  // Any thread may call these two, for each sample of the target.

  void on_whole_stack(size_t copied_bytes, size_t live_bytes);
  // The copy does not reach the top of a known stack.
  void on_other_stack();

  void tick();
  // Returns to the full size. Call it before the events are stopped.
  void disarm();

 private:
  struct Tripwire {
    base::UniqueFd event;
    pid_t sleeper = 0;  // If it waits for that thread to run, and not for a fault.
  };
  struct Thread {
    pid_t pid;
    pid_t tid;
    uint64_t stack_bytes = 0;
  };

  bool try_narrowing(uint64_t usual_copy_bytes);
  std::vector<Thread> list_threads() const;
  bool start_helpers();
  bool lay_tripwire(pid_t tid, bool is_sleeper);
  void widen();  // With the lock held.

  const perf::EventSource& source_;
  perf::EventSet& events_;
  const Context context_;

  // Since the last tick.
  std::atomic<size_t> samples_ = 0;
  std::atomic<size_t> copied_bytes_ = 0;
  std::atomic<size_t> wasted_bytes_ = 0;
  std::atomic<bool> has_other_stacks_ = false;

  uint64_t wasted_so_far_ = 0;
  uint64_t patience_bytes_;  // The waste that earns the next attempt.
  uint64_t narrow_samples_ = 0;
  std::set<pid_t> wakers_;  // Threads that were taken for sleepers.
  bool has_given_up_ = false;

  // Guards changes to the next group of members. A posted helper can be starved while it holds
  // this, so the owner's thread waits for it only after recalling them.
  std::mutex mutex_;
  std::vector<Tripwire> tripwires_;
  std::vector<perf::EventSet::Twins> twins_;
  std::atomic<bool> is_narrow_ = false;
  bool has_tripped_ = false;

  std::list<CpuHelper> helpers_;  // In the order of the source's CPUs. Destroyed first.
};

}  // namespace flame::agent::stacks
