#include "host/profiling/views/flat_profile.h"

#include <algorithm>

#include "host/profiling/views/summary.h"

namespace flame::host::views {

std::vector<FunctionCost> function_costs(const FunctionTable& table,
                                         const std::vector<CallNode>& tree) {
  std::vector<FunctionCost> costs;
  costs.reserve(table.functions.size());
  for (const Function& function : table.functions) costs.push_back({function});

  // In preorder, a node that starts before its function's last one ended is a recursive call.
  std::vector<uint64_t> counted_until(costs.size());
  for (const CallNode& node : tree) {
    FunctionCost& cost = costs[node.function];
    cost.self += node.self;
    if (node.start < counted_until[node.function]) {
      cost.recursive = true;
    } else {
      cost.total += node.total;
      counted_until[node.function] = node.start + node.total;
    }
  }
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
  std::vector<FunctionCost> costs = function_costs(table, build_call_tree(profile, measure, table));
  add_calls(profile, table, costs);
  std::erase_if(costs, [](const FunctionCost& cost) { return !is_listed(cost); });
  std::ranges::stable_sort(costs, std::greater{}, [](const FunctionCost& cost) {
    return std::pair(cost.self, cost.total);
  });
  return costs;
}

}  // namespace flame::host::views
