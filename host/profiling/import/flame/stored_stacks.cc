#include "host/profiling/import/flame/stored_stacks.h"

#include <algorithm>

#include "proto/analysis.pb.h"

namespace flame::host::flame_file {

StoredStacks::StoredStacks(std::shared_ptr<const wire::Analysis> analysis,
                           std::vector<stacks::BinaryId> binaries, stacks::Resolver& resolver,
                           model::ProfileBuilder& builder)
    : analysis_(std::move(analysis)),
      resolver_(resolver),
      builder_(builder),
      names_(*analysis_, std::move(binaries), resolver, builder),
      tree_(*analysis_),
      named_(tree_.stacks()),
      in_profile_(tree_.nodes(), model::kEmptyStack) {
  resolver.kernel().use_stored_names(std::bind_front(&StoredNames::kernel_frames, &names_));
  if (analysis_->jit_named_late()) resolver.jit().note_named_late();
  const wire::UnwinderAgreement& agreement = analysis_->agreement();
  resolver.losses().agreement = {agreement.same(), agreement.same_until_truncated(),
                                 agreement.differ(), agreement.callers()};
}

uint32_t StoredStacks::location_of(NodeId node) const {
  return analysis_->node_location(static_cast<int>(node - kFirstNode));
}

bool StoredStacks::is_guessed(StoredStackId id) const {
  return analysis_->stack_guessed(static_cast<int>(id - 1));
}

const stacks::NamedStack& StoredStacks::stack(StoredStackId id) {
  std::optional<stacks::NamedStack>& known = named_[id];
  if (known) return *known;
  std::vector<NodeId> missing;
  NodeId node = tree_.leaf(id);
  for (; node >= kFirstNode && in_profile_[node] == model::kEmptyStack; node = tree_.parent(node)) {
    missing.push_back(node);
  }
  stacks::NamedStack named{node == kTruncatedRoot ? builder_.truncated_root() : in_profile_[node]};
  for (auto next = missing.rbegin(); next != missing.rend(); ++next) {
    named.stack = in_profile_[*next] = names_.push(named.stack, location_of(*next));
  }
  named.is_guessed = is_guessed(id);
  if (tree_.is_truncated(id)) {
    const uint32_t reason = analysis_->stack_truncation(static_cast<int>(id - 1));
    named.truncation = reason < stacks::kTruncationReasons
                           ? static_cast<stacks::TruncationReason>(reason)
                           : stacks::TruncationReason::kUnwindFailed;
    if (const NodeId last = tree_.outermost(id); last >= kFirstNode) {
      named.truncated_in = names_.module_of(location_of(last));
    }
  }
  return known.emplace(named);
}

bool StoredStacks::is_worth_unwinding(StoredStackId id) {
  if (!tree_.is_truncated(id) && !is_guessed(id)) return false;
  paths_.resize(tree_.nodes());
  std::vector<NodeId> unknown;
  NodeId node = tree_.leaf(id);
  for (; node >= kFirstNode && paths_[node].depth == 0; node = tree_.parent(node)) {
    unknown.push_back(node);
  }
  Path path = paths_[node];
  for (auto next = unknown.rbegin(); next != unknown.rend(); ++next) {
    ++path.depth;
    path.has_better_files = path.has_better_files || names_.has_better_files(location_of(*next));
    paths_[*next] = path;
  }
  return path.has_better_files;
}

stacks::NamedStack StoredStacks::better_of(StoredStackId id, uint32_t pid,
                                           const stacks::UserStack& unwound) {
  if (std::tuple(!unwound.truncation, !unwound.is_guessed(), unwound.frames.size()) <=
      std::tuple(!tree_.is_truncated(id), !is_guessed(id), size_t{paths_[tree_.leaf(id)].depth})) {
    return stack(id);
  }
  stacks::NamedStack named = resolver_.begin_stack(unwound);
  for (auto frame = unwound.frames.rbegin(); frame != unwound.frames.rend(); ++frame) {
    named.stack = names_.push(named.stack, pid, *frame);
  }
  return named;
}

}  // namespace flame::host::flame_file
