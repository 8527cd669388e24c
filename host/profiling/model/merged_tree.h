#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <functional>
#include <vector>

#include "host/profiling/model/stack_run.h"

namespace flame::host::model {

// Stacks merged by the labels that the caller gives their frames. Most nodes of deep stacks have
// one child and no weight of their own, and such a node costs only its label. Node 0 is the root.
class MergedTree {
 public:
  explicit MergedTree(uint32_t root_label) : labels_{root_label} {}

  // Adds it if it is new.
  uint32_t child(uint32_t parent, uint32_t label);
  // For a node that has weight of its own.
  void end_run_at(uint32_t node) { ends_run_[node] = true; }

  // In preorder, with siblings in the order of their labels. The first is the root alone.
  std::vector<StackRun> runs(const std::function<bool(uint32_t, uint32_t)>& is_before) const;

  const std::vector<uint32_t>& labels() const& { return labels_; }  // By node.
  std::vector<uint32_t> labels() && { return std::move(labels_); }

 private:
  std::vector<uint32_t> labels_;
  std::vector<bool> precedes_child_{false};  // The next node is its child.
  std::vector<bool> ends_run_{true};
  boost::unordered_flat_map<uint64_t, uint32_t> other_children_;  // By parent and label.
};

}  // namespace flame::host::model
