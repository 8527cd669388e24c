#include "host/profiling/views/call_tree.h"

#include <algorithm>
#include <map>
#include <queue>
#include <tuple>

#include "host/profiling/model/merged_tree.h"
#include "host/profiling/model/stack_walk.h"
#include "host/profiling/views/thread_groups.h"

namespace flame::host::views {
namespace {

constexpr size_t kMaxDrawnNodes = 10'000;
constexpr uint32_t kMaxDrawnDepth = 1'000;

// For walk_stacks, whose groups are threads that stand for all with the same boxes.
class TreeBuilder {
 public:
  TreeBuilder(const model::Profile& profile, const FunctionTable& table)
      : profile_(profile), table_(table), tree_(table.all) {}

  void begin(model::ThreadId thread) {
    const auto [process, threads] = table_.process_and_threads[thread];
    uint32_t node = 0;
    for (const FunctionId box : {process, threads}) {
      if (box != table_.all) node = child(node, box, false);
    }
    path_ = {{node, node}};
  }

  void enter(model::FrameId id) {
    const model::Frame& frame = profile_.frames[id];
    const uint32_t node = child(path_.back().node, table_.of_frame[id], frame.inlined);
    path_.push_back({node, frame.wait_mechanism ? path_.back().takes_self : node});
  }

  void leave(model::FrameId /*id*/) { path_.pop_back(); }

  void add(const model::WeightedStack& stack) {
    OwnWeights& own = weights_at(path_.back().node);
    own.total += stack.weight;
    own.states[model::state_of(profile_, stack.stack)] += stack.weight;
    weights_at(path_.back().takes_self).self += stack.weight;
  }

  CallTree finish() const {
    std::vector<WeightedRun> runs;
    std::vector<StateWeights> states;
    for (const model::StackRun& run : tree_.runs(std::less{})) {
      const auto own = weights_.find(run.last);
      const OwnWeights weights = own == weights_.end() ? OwnWeights{} : own->second;
      runs.push_back({run, weights.self, weights.total});
      states.push_back(weights.states);
    }
    for (size_t i = runs.size() - 1; i > 0; --i) {
      runs[runs[i].parent].total += runs[i].total;
      states[runs[i].parent] += states[i];
    }
    CallTree tree = heaviest_nodes(runs, tree_.labels());
    for (size_t i = 0; i < tree.nodes.size(); ++i) {
      tree.nodes[i].inlined = inlined_[tree.places[i]];
      tree.nodes[i].states = states[tree.runs[i]];
    }
    return tree;
  }

 private:
  struct Step {
    uint32_t node;
    uint32_t takes_self;
  };

  struct OwnWeights {
    uint64_t self = 0;
    uint64_t total = 0;
    StateWeights states;
  };

  uint32_t child(uint32_t parent, FunctionId function, bool inlined) {
    const uint32_t node = tree_.child(parent, function);
    if (node == inlined_.size()) inlined_.push_back(true);
    if (!inlined) inlined_[node] = false;
    return node;
  }

  OwnWeights& weights_at(uint32_t node) {
    tree_.end_run_at(node);
    return weights_[node];
  }

  const model::Profile& profile_;
  const FunctionTable& table_;
  model::MergedTree tree_;
  std::vector<bool> inlined_{false};
  boost::unordered_flat_map<uint32_t, OwnWeights> weights_;
  std::vector<Step> path_;
};

}  // namespace

FunctionTable::FunctionTable(const model::Profile& profile)
    : of_frame(profile.frames.size()), of_thread(profile.threads.size()) {
  const auto name = [&](model::StringId id) {
    return profile.strings[id].empty() ? "[unknown]" : std::string_view(profile.strings[id]);
  };
  using Key = std::tuple<std::string_view, model::ModuleId, model::FunctionKind, bool>;
  std::map<Key, std::vector<FunctionId*>> uses;
  const Key whole{"all", model::kNoModule, model::FunctionKind::kAll, false};
  uses[whole].push_back(&all);
  for (size_t i = 0; i < profile.frames.size(); ++i) {
    const model::Frame& frame = profile.frames[i];
    uses[{name(frame.function), frame.module, frame.kind, frame.kernel}].push_back(&of_frame[i]);
  }
  for (size_t i = 0; i < profile.threads.size(); ++i) {
    const Key key{name(profile.threads[i].name), model::kNoModule, model::FunctionKind::kThread,
                  false};
    uses[model::has_bare_stacks(profile) ? whole : key].push_back(&of_thread[i]);
  }
  const ThreadGroups groups(profile);
  std::vector<std::pair<FunctionId, FunctionId>> of_group(groups.groups.size());
  for (size_t i = 0; groups.has_several_processes && i < of_group.size(); ++i) {
    const auto box = [&](std::string_view text, model::FunctionKind kind) {
      return Key{text.empty() ? "[unknown]" : text, model::kNoModule, kind, false};
    };
    const ThreadGroups::Group& group = groups.groups[i];
    uses[box(name(group.process), model::FunctionKind::kProcess)].push_back(&of_group[i].first);
    uses[box(groups.names[group.name], model::FunctionKind::kThread)].push_back(
        &of_group[i].second);
  }
  for (const auto& [key, ids] : uses) {
    for (FunctionId* id : ids) *id = functions.size();
    const auto& [text, module, kind, kernel] = key;
    functions.push_back({std::string(text), module, kind, kernel});
  }
  for (size_t i = 0; i < profile.threads.size(); ++i) {
    process_and_threads.push_back(groups.has_several_processes ? of_group[groups.of_thread[i]]
                                                               : std::pair(all, of_thread[i]));
  }
}

CallTree heaviest_nodes(const std::vector<WeightedRun>& runs,
                        const std::vector<FunctionId>& functions) {
  // The complement of the total, the depth and the run, so that the least worth drawing is on top.
  using Rank = std::tuple<uint64_t, uint32_t, uint32_t>;
  std::priority_queue<Rank> kept;
  std::vector<uint64_t> starts(runs.size());
  std::vector<uint64_t> used(runs.size());
  for (uint32_t index = 0; index < runs.size(); ++index) {
    const WeightedRun& run = runs[index];
    if (index > 0) {
      starts[index] = starts[run.parent] + used[run.parent];
      used[run.parent] += run.total;
    }
    const uint32_t end = std::min(run.depth + run.size(), kMaxDrawnDepth + 1);
    for (uint32_t depth = run.depth; depth < end; ++depth) {
      const Rank rank{~run.total, depth, index};
      if (kept.size() == kMaxDrawnNodes) {
        if (rank > kept.top()) break;
        kept.pop();
      }
      kept.push(rank);
    }
  }

  std::vector<std::pair<uint32_t, uint32_t>> in_preorder;
  for (; !kept.empty(); kept.pop()) {
    in_preorder.emplace_back(std::get<2>(kept.top()), std::get<1>(kept.top()));
  }
  std::ranges::sort(in_preorder);
  CallTree tree{.omitted = functions.size() - in_preorder.size()};
  for (const auto& [index, depth] : in_preorder) {
    const WeightedRun& run = runs[index];
    const uint32_t place = run.first + depth - run.depth;
    tree.nodes.push_back(
        {functions[place], depth, starts[index], place == run.last ? run.self : 0, run.total});
    tree.runs.push_back(index);
    tree.places.push_back(place);
  }
  return tree;
}

CallTree build_call_tree(const model::Profile& profile, const model::Measure& measure,
                         const FunctionTable& table) {
  std::map<std::pair<FunctionId, FunctionId>, model::ThreadId> first_with;
  std::vector<model::ThreadId> groups;
  groups.reserve(profile.threads.size());
  for (const auto& boxes : table.process_and_threads) {
    groups.push_back(first_with.try_emplace(boxes, groups.size()).first->second);
  }
  TreeBuilder builder(profile, table);
  model::walk_stacks(profile, model::distinct_stacks(profile, measure, groups), builder);
  return builder.finish();
}

}  // namespace flame::host::views
