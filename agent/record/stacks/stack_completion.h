#pragma once

#include <memory>
#include <vector>

#include "agent/perf/event_set.h"
#include "agent/record/stacks/stack_completer.h"

namespace flame::agent::stacks {

// Owns a StackCompleter for each sample ring, and decides when their helper threads are woken.
class StackCompletion {
 public:
  // Construct it before any ring is read. It may enlarge the plan's stack copies later.
  // Any thread may call `is_target`.
  StackCompletion(const wire::StartRecording& request, perf::EventPlan& plan,
                  perf::EventSet& events, std::function<bool(uint32_t pid)> is_target);

  // Call after events have been opened.
  void signal_new_events();
  void tick();

 private:
  bool enlarge_copies(const StackCompleter::Counts& counts);

  perf::EventPlan& plan_;
  perf::EventSet& events_;
  bool may_enlarge_ = false;
  std::vector<std::unique_ptr<StackCompleter>> completers_;  // By ring.
  bool is_cheap_ = false;  // Signals cost so little that they stay on even if no stack needs them.
  bool is_signalling_ = false;
  bool has_had_short_stacks_ = false;
  uint64_t whole_in_a_row_ = 0;
  uint64_t enough_whole_;  // How many complete stacks turn the signals off.
};

}  // namespace flame::agent::stacks
