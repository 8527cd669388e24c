#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace flame::wire {
class Analysis;
}

// The numbering in a stored analysis, which proto/analysis.proto describes.
namespace flame::host::flame_file {

using StoredStackId = uint32_t;
inline constexpr StoredStackId kNoStoredStack = 0;

using NodeId = uint32_t;
inline constexpr NodeId kCompleteRoot = 0;
inline constexpr NodeId kTruncatedRoot = 1;
inline constexpr NodeId kFirstNode = 2;

// The value of sample_stack for the first sample of each stack.
inline constexpr uint32_t kNextNewStack = 1;

// Whether every index is in range and no stack is too deep. All that follows requires it.
bool is_consistent(const wire::Analysis& analysis);

// The shape of the tree. Deep recursion has millions of nodes, so it holds only a bit for each.
class StackTree {
 public:
  explicit StackTree(const wire::Analysis& analysis);

  size_t nodes() const { return follows_base_.size(); }
  size_t stacks() const { return stacks_.size(); }  // With kNoStoredStack.

  NodeId parent(NodeId node) const { return follows_base_[node] ? owner(node).base : node - 1; }
  NodeId leaf(StoredStackId id) const { return stacks_[id].leaf; }
  bool is_truncated(StoredStackId id) const { return stacks_[id].root == kTruncatedRoot; }
  // A root, if the stack has no frames.
  NodeId outermost(StoredStackId id) const { return stacks_[id].outermost; }

 private:
  struct Stack {
    NodeId base = kCompleteRoot;
    NodeId end = kFirstNode;  // Of its new nodes.
    NodeId leaf = kCompleteRoot;
    NodeId root = kCompleteRoot;
    NodeId outermost = kCompleteRoot;
  };

  const Stack& owner(NodeId node) const;

  std::vector<Stack> stacks_{Stack{}};
  std::vector<bool> follows_base_;  // By node: it is the first of a stack's new ones.
};

}  // namespace flame::host::flame_file
