#include "host/profiling/views/call_tree.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>
#include <unordered_map>

namespace flame::host::views {
namespace {

uint64_t pair_key(uint32_t high, uint32_t low) {
  return uint64_t{high} << 32 | low;
}

// Nodes in order of creation, so a parent comes before its children.
class TreeBuilder {
 public:
  TreeBuilder(const model::Profile& profile, const FunctionTable& table)
      : profile_(profile), table_(table), nodes_{{.function = table.all, .inlined = false}} {}

  void add(model::ThreadId thread, model::StackId leaf, uint64_t weight) {
    const FunctionId comm = table_.of_thread[thread];
    uint32_t node = comm == table_.all ? 0 : child(0, comm, false);
    unseen_.clear();
    for (model::StackId stack = leaf; stack != model::kEmptyStack;
         stack = profile_.stacks[stack].parent) {
      if (const auto seen = by_stack_.find(pair_key(comm, stack)); seen != by_stack_.end()) {
        node = seen->second;
        break;
      }
      unseen_.push_back(stack);
    }
    for (auto stack = unseen_.rbegin(); stack != unseen_.rend(); ++stack) {
      const model::FrameId frame = profile_.stacks[*stack].frame;
      node = child(node, table_.of_frame[frame], profile_.frames[frame].inlined);
      by_stack_.emplace(pair_key(comm, *stack), node);
    }
    nodes_[node].total += weight;
    while (table_.functions[nodes_[node].function].wait_mechanism) node = parents_[node];
    nodes_[node].self += weight;
  }

  std::vector<CallNode> finish() && {
    for (size_t i = nodes_.size() - 1; i > 0; --i) nodes_[parents_[i]].total += nodes_[i].total;
    place_siblings();
    std::ranges::sort(nodes_, {}, [](const CallNode& n) { return std::pair(n.start, n.depth); });
    return std::move(nodes_);
  }

 private:
  uint32_t child(uint32_t parent, FunctionId function, bool inlined) {
    const auto [entry, added] = by_parent_.try_emplace(pair_key(parent, function), nodes_.size());
    if (added) {
      nodes_.push_back({.function = function, .depth = nodes_[parent].depth + 1});
      parents_.push_back(parent);
    }
    nodes_[entry->second].inlined &= inlined;
    return entry->second;
  }

  void place_siblings() {
    std::vector<uint32_t> order(nodes_.size() - 1);
    std::iota(order.begin(), order.end(), 1);
    std::ranges::sort(order, {},
                      [&](uint32_t i) { return pair_key(parents_[i], nodes_[i].function); });
    std::vector<uint64_t> used(nodes_.size());
    for (const uint32_t i : order) {
      nodes_[i].start = nodes_[parents_[i]].start + used[parents_[i]];
      used[parents_[i]] += nodes_[i].total;
    }
  }

  const model::Profile& profile_;
  const FunctionTable& table_;
  std::vector<CallNode> nodes_;
  std::vector<uint32_t> parents_{0};
  std::unordered_map<uint64_t, uint32_t> by_parent_;
  std::unordered_map<uint64_t, uint32_t> by_stack_;
  std::vector<model::StackId> unseen_;
};

}  // namespace

FunctionTable::FunctionTable(const model::Profile& profile)
    : of_frame(profile.frames.size()), of_thread(profile.threads.size()) {
  const auto name = [&](model::StringId id) {
    return profile.strings[id].empty() ? "[unknown]" : std::string_view(profile.strings[id]);
  };
  using Key = std::tuple<std::string_view, model::ModuleId, model::FunctionKind, bool,
                         model::ThreadState, bool>;
  std::map<Key, std::vector<FunctionId*>> uses;
  const Key whole{"all", model::kNoModule, model::FunctionKind::kAll, false, {}, false};
  uses[whole].push_back(&all);
  for (size_t i = 0; i < profile.frames.size(); ++i) {
    const model::Frame& frame = profile.frames[i];
    uses[{name(frame.function), frame.module, frame.kind, frame.kernel, frame.state,
          frame.wait_mechanism}]
        .push_back(&of_frame[i]);
  }
  for (size_t i = 0; i < profile.threads.size(); ++i) {
    const Key key{name(profile.threads[i].name),
                  model::kNoModule,
                  model::FunctionKind::kThread,
                  false,
                  {},
                  false};
    uses[model::has_bare_stacks(profile) ? whole : key].push_back(&of_thread[i]);
  }
  for (const auto& [key, ids] : uses) {
    for (FunctionId* id : ids) *id = functions.size();
    const auto& [text, module, kind, kernel, state, wait_mechanism] = key;
    functions.push_back({std::string(text), module, kind, kernel, state, wait_mechanism});
  }
}

std::vector<CallNode> build_call_tree(const model::Profile& profile, const model::Measure& measure,
                                      const FunctionTable& table) {
  TreeBuilder builder(profile, table);
  for (size_t i = 0; i < measure.size(); ++i) {
    if (measure.weight[i] > 0) builder.add(measure.thread[i], measure.stack[i], measure.weight[i]);
  }
  return std::move(builder).finish();
}

}  // namespace flame::host::views
