#pragma once

#include <memory>
#include <vector>

#include "host/profiling/import/flame/analysis_tables.h"
#include "host/profiling/import/flame/stored_names.h"

namespace flame::host::flame_file {

// The user stacks of a stored analysis, which enter the profile as samples ask for them.
class StoredStacks {
 public:
  // `binaries` has the BinaryTable's id for each of the analysis's binaries.
  StoredStacks(std::shared_ptr<const wire::Analysis> analysis,
               std::vector<stacks::BinaryId> binaries, stacks::Resolver& resolver,
               model::ProfileBuilder& builder);

  bool has(StoredStackId id) const { return id != kNoStoredStack && id < tree_.stacks(); }
  const stacks::NamedStack& stack(StoredStackId id);

  // Whether it is truncated or guessed, in code for which there are now better files.
  bool is_worth_unwinding(StoredStackId id);
  // For such a stack. Other files may be gone by now, so the new one is not always the better.
  stacks::NamedStack better_of(StoredStackId id, uint32_t pid, const stacks::UserStack& unwound);

 private:
  struct Path {
    uint32_t depth : 31 = 0;  // 0 until it is known.
    bool has_better_files : 1 = false;
  };

  uint32_t location_of(NodeId node) const;
  bool is_guessed(StoredStackId id) const;

  std::shared_ptr<const wire::Analysis> analysis_;
  stacks::Resolver& resolver_;
  model::ProfileBuilder& builder_;
  StoredNames names_;
  StackTree tree_;
  std::vector<std::optional<stacks::NamedStack>> named_;  // By stack.
  // The rest are by node.
  std::vector<model::StackId> in_profile_;  // kEmptyStack until it is there.
  std::vector<Path> paths_;                 // Empty until a stack is truncated or guessed.
};

}  // namespace flame::host::flame_file
