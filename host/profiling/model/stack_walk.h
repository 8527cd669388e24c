#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "host/profiling/model/profile.h"

namespace flame::host::model {

// The samples of one stack, in threads that the caller treats alike.
struct WeightedStack {
  uint32_t group = 0;
  StackId stack = kEmptyStack;
  uint64_t weight = 0;  // Never 0.
};

// By group, and then so that stacks with the same callers are together. Without `group_of_thread`,
// all are in group 0.
std::vector<WeightedStack> distinct_stacks(const Profile& profile, const Measure& measure,
                                           std::span<const uint32_t> group_of_thread = {});

// Goes from each of those stacks to the next as a program would, by returns and calls, so that a
// group visits each node of the prefix tree once and needs memory for only one stack. It calls:
//   begin(uint32_t group)          with no frame entered
//   enter(FrameId), leave(FrameId)
//   add(const WeightedStack&)      with just that stack's frames entered
template <typename Visitor>
void walk_stacks(const Profile& profile, std::span<const WeightedStack> stacks, Visitor& visitor) {
  std::vector<StackId> path{kEmptyStack};
  std::vector<StackId> to_enter;
  const auto go_to = [&](StackId stack) {
    // A parent's id is below its child's, so the larger of the two is not common to both.
    while (stack != path.back()) {
      if (stack > path.back()) {
        to_enter.push_back(stack);
        stack = profile.stacks[stack].parent;
      } else {
        visitor.leave(profile.stacks[path.back()].frame);
        path.pop_back();
      }
    }
    for (; !to_enter.empty(); to_enter.pop_back()) {
      path.push_back(to_enter.back());
      visitor.enter(profile.stacks[path.back()].frame);
    }
  };
  for (size_t i = 0; i < stacks.size(); ++i) {
    if (i == 0 || stacks[i].group != stacks[i - 1].group) {
      go_to(kEmptyStack);
      visitor.begin(stacks[i].group);
    }
    go_to(stacks[i].stack);
    visitor.add(stacks[i]);
  }
  go_to(kEmptyStack);
}

// The weight added during a walk while something was on the stack, however many times over.
class WeightWhileEntered {
 public:
  // Each takes the weight that the walk has added so far.
  void enter(uint64_t so_far) {
    if (times_++ == 0) weight_ -= so_far;
  }
  void leave(uint64_t so_far) {
    if (--times_ == 0) weight_ += so_far;
  }

  bool is_entered() const { return times_ > 0; }
  uint64_t weight() const { return weight_; }  // Only while it is not entered.

 private:
  uint64_t weight_ = 0;
  uint32_t times_ = 0;
};

}  // namespace flame::host::model
