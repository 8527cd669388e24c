#include "host/profiling/model/merged_tree.h"

#include <algorithm>
#include <utility>

namespace flame::host::model {

uint32_t MergedTree::child(uint32_t parent, uint32_t label) {
  if (precedes_child_[parent] && labels_[parent + 1] == label) return parent + 1;
  const auto added = static_cast<uint32_t>(labels_.size());
  if (parent + 1 == added) {
    precedes_child_[parent] = true;
  } else {
    const auto [entry, is_new] = other_children_.try_emplace(uint64_t{parent} << 32 | label, added);
    if (!is_new) return entry->second;
    ends_run_[parent] = true;
  }
  labels_.push_back(label);
  precedes_child_.push_back(false);
  ends_run_.push_back(false);
  return added;
}

std::vector<StackRun> MergedTree::runs(
    const std::function<bool(uint32_t, uint32_t)>& is_before) const {
  using Branch = std::pair<uint32_t, uint32_t>;  // A parent and its child.
  std::vector<Branch> branches;
  branches.reserve(other_children_.size());
  for (const auto& [key, node] : other_children_) branches.emplace_back(key >> 32, node);
  std::ranges::sort(branches);

  std::vector<StackRun> runs;
  for (std::vector<StackRun> waiting(1); !waiting.empty();) {
    StackRun& run = runs.emplace_back(waiting.back());
    waiting.pop_back();
    run.last = run.first;
    while (!ends_run_[run.last] && precedes_child_[run.last]) ++run.last;

    const auto siblings = std::ssize(waiting);
    const auto add = [&](uint32_t node) {
      waiting.push_back({.first = node,
                         .parent = static_cast<uint32_t>(runs.size() - 1),
                         .depth = run.depth + run.size()});
    };
    if (precedes_child_[run.last]) add(run.last + 1);
    auto branch = std::ranges::lower_bound(branches, run.last, {}, &Branch::first);
    for (; branch != branches.end() && branch->first == run.last; ++branch) add(branch->second);
    std::sort(waiting.begin() + siblings, waiting.end(), [&](const StackRun& a, const StackRun& b) {
      return is_before(labels_[b.first], labels_[a.first]);
    });
  }
  return runs;
}

}  // namespace flame::host::model
