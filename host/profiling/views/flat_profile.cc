#include "host/profiling/views/flat_profile.h"

#include <algorithm>

#include "host/profiling/views/summary.h"

namespace flame::host::views {
namespace {

// For walk_stacks.
class CostCounter {
 public:
  CostCounter(const model::Profile& profile, const FunctionTable& table,
              std::vector<FunctionCost>& costs)
      : frames_(profile.frames), table_(table), costs_(costs), totals_(costs.size()) {}

  void begin(uint32_t /*group*/) {}

  void enter(model::FrameId frame) {
    const FunctionId id = table_.of_frame[frame];
    FunctionCost& cost = costs_[id];
    cost.least_depth = std::min<uint32_t>(cost.least_depth, takes_self_.size());
    cost.recursive |= totals_[id].is_entered();
    if (!totals_[id].is_entered()) cost.states[frames_[frame].state] -= so_far_;
    totals_[id].enter(so_far_);
    takes_self_.push_back(frames_[frame].wait_mechanism ? takes_self_.back() : id);
  }

  void leave(model::FrameId frame) {
    const FunctionId id = table_.of_frame[frame];
    totals_[id].leave(so_far_);
    if (!totals_[id].is_entered()) costs_[id].states[frames_[frame].state] += so_far_;
    takes_self_.pop_back();
  }

  void add(const model::WeightedStack& stack) {
    so_far_ += stack.weight;
    if (takes_self_.back() != table_.all) costs_[takes_self_.back()].self += stack.weight;
  }

  uint64_t total(FunctionId id) const { return totals_[id].weight(); }

 private:
  const std::vector<model::Frame>& frames_;
  const FunctionTable& table_;
  std::vector<FunctionCost>& costs_;
  std::vector<model::WeightWhileEntered> totals_;
  std::vector<FunctionId> takes_self_{table_.all};  // By depth.
  uint64_t so_far_ = 0;
};

}  // namespace

std::vector<FunctionCost> function_costs(const model::Profile& profile, const FunctionTable& table,
                                         std::span<const model::WeightedStack> stacks) {
  std::vector<FunctionCost> costs;
  costs.reserve(table.functions.size());
  for (const Function& function : table.functions) costs.push_back({function});
  CostCounter counter(profile, table, costs);
  model::walk_stacks(profile, stacks, counter);
  for (FunctionId id = 0; id < costs.size(); ++id) costs[id].total = counter.total(id);
  return costs;
}

CallCounts add_calls(const model::Profile& profile, const FunctionTable& table,
                     std::vector<FunctionCost>& costs) {
  if (profile.call_counts.empty()) return {};
  std::vector<FunctionId> named(profile.strings.size(), table.all);
  for (size_t i = 0; i < profile.frames.size(); ++i) {
    named[profile.frames[i].function] = table.of_frame[i];
  }
  // The counts are of the whole run, and must not bring back what a filter took out.
  const bool is_whole = filter_line(profile).empty();
  CallCounts counts;
  for (const model::CallCount& call : profile.call_counts) {
    const FunctionId caller = named[call.caller];
    const FunctionId callee = named[call.callee];
    counts[{caller, callee}] += call.count;
    (caller == callee ? costs[callee].recursive_calls : costs[callee].calls) += call.count;
    costs[callee].recursive |= caller == callee;
    costs[caller].known_to_run = costs[callee].known_to_run = is_whole;
  }
  return counts;
}

bool is_listed(const FunctionCost& cost) {
  return (cost.total > 0 || cost.known_to_run) && is_code(cost.function.kind);
}

std::vector<FunctionCost> hottest_first(const model::Profile& profile,
                                        const model::Measure& measure) {
  const FunctionTable table(profile);
  std::vector<FunctionCost> costs =
      function_costs(profile, table, model::distinct_stacks(profile, measure));
  add_calls(profile, table, costs);
  std::erase_if(costs, [](const FunctionCost& cost) { return !is_listed(cost); });
  std::ranges::stable_sort(costs, std::greater{}, [](const FunctionCost& cost) {
    return std::pair(cost.self, cost.total);
  });
  return costs;
}

}  // namespace flame::host::views
