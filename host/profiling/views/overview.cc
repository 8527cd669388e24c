#include "host/profiling/views/overview.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "host/profiling/model/known_fields.h"
#include "host/profiling/model/merged_tree.h"
#include "host/profiling/model/stack_walk.h"
#include "host/profiling/views/thread_groups.h"

namespace flame::host::views {
namespace {

// It bounds the time that looking for recursion costs.
constexpr size_t kMaxPathDepth = 256;
// A path ends before a callee with less than this part of its threads' weight.
constexpr uint64_t kLeastPartOfThreads = 10;

// For walk_stacks, over the stacks of one group of threads.
class PathFinder {
 public:
  PathFinder(const model::Profile& profile, const OwnCode& own)
      : profile_(profile), own_(own), function_of_(first_frames_of_functions(profile)) {}

  void begin(uint32_t /*group*/) {}

  void enter(model::FrameId frame) {
    const uint32_t caller = path_.back();
    const uint32_t node = tree_.child(caller, function_of_[frame]);
    if (node == nodes_.size()) {
      nodes_.push_back({.frame = frame, .caller = caller, .depth = nodes_[caller].depth + 1});
      nodes_[node].counts_as = first_of_recursion(node);
    }
    if (own_.of_frame[frame]) nodes_[node].frame = frame;
    path_.push_back(nodes_[node].counts_as);
  }

  void leave(model::FrameId /*frame*/) { path_.pop_back(); }

  void add(const model::WeightedStack& stack) { nodes_[path_.back()].self += stack.weight; }

  std::vector<HottestPath::Step> finish() {
    // A caller is made before its callees.
    for (uint32_t id = nodes_.size() - 1; id > 0; --id) {
      Node& node = nodes_[id];
      Node& caller = nodes_[node.caller];
      caller.total += node.total += node.self;
      if (node.total > 0 &&
          (caller.heaviest_callee == 0 || outweighs(node, nodes_[caller.heaviest_callee])))
        caller.heaviest_callee = id;
    }
    const uint64_t least = (nodes_.front().total + nodes_.front().self) / kLeastPartOfThreads;
    std::vector<HottestPath::Step> steps;
    for (const Node* caller = &nodes_.front(); caller->heaviest_callee != 0;) {
      const Node& callee = nodes_[caller->heaviest_callee];
      if (callee.total < caller->self || callee.total < least) break;
      steps.push_back({callee.frame, callee.total, own_.of_frame[callee.frame]});
      caller = &callee;
    }
    return steps;
  }

 private:
  struct Node {
    model::FrameId frame = 0;
    uint32_t caller = 0;
    uint32_t depth = 0;
    uint32_t counts_as = 0;
    uint32_t heaviest_callee = 0;  // The root stands for none.
    uint64_t self = 0;
    uint64_t total = 0;
  };

  // Where a run of calls directly repeats itself, the second time counts as the first. Functions
  // that merely come twice, as those of std::function do, stay apart.
  uint32_t first_of_recursion(uint32_t id) const {
    if (nodes_[id].depth > kMaxPathDepth) return nodes_[id].caller;
    const auto repeats_up_to = [&](uint32_t end) {
      for (uint32_t first = end, second = id; second != end;
           first = nodes_[first].caller, second = nodes_[second].caller) {
        if (first == 0 || function_of_[nodes_[first].frame] != function_of_[nodes_[second].frame])
          return false;
      }
      return true;
    };
    for (uint32_t end = nodes_[id].caller; end != 0; end = nodes_[end].caller) {
      if (repeats_up_to(end)) return end;
    }
    return id;
  }

  bool outweighs(const Node& one, const Node& other) const {
    if (one.total != other.total) return one.total > other.total;
    return is_named_before(profile_, one.frame, other.frame);
  }

  const model::Profile& profile_;
  const OwnCode& own_;
  std::vector<model::FrameId> function_of_;
  model::MergedTree tree_{0};
  std::vector<Node> nodes_{Node{}};
  std::vector<uint32_t> path_{0};
};

std::vector<ProcessCost> process_costs(const model::Profile& profile, const ThreadGroups& groups,
                                       const std::vector<uint64_t>& thread_weights) {
  std::map<model::StringId, ProcessCost> by_name;
  for (model::ThreadId id = 0; id < thread_weights.size(); ++id) {
    if (thread_weights[id] == 0) continue;
    const model::StringId name = groups.groups[groups.of_thread[id]].process;
    ProcessCost& cost = by_name.try_emplace(name, ProcessCost{name, {}, 0, id}).first->second;
    cost.pids.push_back(profile.threads[id].pid);
    cost.weight += thread_weights[id];
  }
  std::vector<ProcessCost> costs;
  costs.reserve(by_name.size());
  for (auto& [name, cost] : by_name) {
    const std::set pids(cost.pids.begin(), cost.pids.end());
    cost.pids.assign(pids.begin(), pids.end());
    costs.push_back(std::move(cost));
  }
  std::ranges::sort(costs, {}, [&](const ProcessCost& cost) {
    return std::pair(~cost.weight, std::string_view(profile.strings[cost.name]));
  });
  return costs;
}

// Of one process, if it is given.
uint32_t heaviest_group(const ThreadGroups& groups, const std::vector<uint64_t>& thread_weights,
                        std::optional<model::StringId> process) {
  std::map<uint32_t, uint64_t> weights;
  for (model::ThreadId id = 0; id < thread_weights.size(); ++id) {
    const uint32_t group = groups.of_thread[id];
    if (!process || groups.groups[group].process == *process) weights[group] += thread_weights[id];
  }
  const auto rank = [&](const auto& entry) {
    return std::pair(~entry.second,
                     std::string_view(groups.names[groups.groups[entry.first].name]));
  };
  return std::ranges::min_element(weights, {}, rank)->first;
}

}  // namespace

Overview::Overview(const model::Profile& profile, const model::Measure& measure,
                   const OwnCode& own_code)
    : whole(model::total_weight(measure)), basis(own_code.basis) {
  if (whole == 0) return;
  own = own_costs(profile, measure, own_code);

  const ThreadGroups groups(profile);
  std::vector<uint64_t> thread_weights(profile.threads.size());
  for (size_t row = 0; row < measure.size(); ++row) {
    thread_weights[measure.thread[row]] += measure.weight[row];
  }
  std::optional<model::StringId> busiest;
  if (model::has_field(profile, model::Field::kPid)) {
    processes = process_costs(profile, groups, thread_weights);
    busiest = processes.front().name;
    path.process = profile.strings[*busiest];
  }

  const uint32_t group = heaviest_group(groups, thread_weights, busiest);
  path.threads = groups.names[groups.groups[group].name];
  std::vector<model::WeightedStack> stacks =
      model::distinct_stacks(profile, measure, groups.of_thread);
  std::erase_if(stacks, [&](const model::WeightedStack& stack) { return stack.group != group; });
  PathFinder finder(profile, own_code);
  model::walk_stacks(profile, stacks, finder);
  path.steps = finder.finish();
}

}  // namespace flame::host::views
