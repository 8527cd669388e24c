#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "host/profiling/stacks/resolver.h"

namespace flame::wire {
class Analysis;
}

namespace flame::host::flame_file {

// Names addresses as a stored analysis does, unless the files at hand now name them at least as
// well. Debug data is read only from files that differ from those of that analysis.
class StoredNames {
 public:
  // `binaries` has the BinaryTable's id for each of the analysis's binaries.
  StoredNames(const wire::Analysis& analysis, std::vector<stacks::BinaryId> binaries,
              stacks::Resolver& resolver, model::ProfileBuilder& builder);

  model::StackId push(model::StackId caller, uint32_t location);
  // For a frame that was unwound anew, whose binary may now have no symbols.
  model::StackId push(model::StackId caller, uint32_t pid, const unwind::UnwoundFrame& frame);
  // Empty unless the stored names are the better ones.
  std::vector<model::FrameId> kernel_frames(const stacks::KernelAddress& address);

  bool has_better_files(uint32_t location);
  model::ModuleId module_of(uint32_t location);

 private:
  struct Location {
    uint64_t link_address = 0;
    bool is_decided = false;
    std::vector<model::FrameId> frames;  // Once decided, empty if the files at hand are to name it.
  };

  std::optional<stacks::BinaryId> binary_of(uint32_t location) const;
  void decide(uint32_t location);
  std::vector<uint32_t> inline_chain(uint32_t innermost) const;
  bool says_more(std::span<const uint32_t> chain,
                 std::span<const symbolize::SourceFrame> from_files) const;
  std::vector<model::FrameId> add_frames(std::span<const uint32_t> chain, model::Frame place);
  model::StringId string(uint32_t index);

  const wire::Analysis& analysis_;
  std::vector<stacks::BinaryId> binaries_;
  stacks::Resolver& resolver_;
  model::ProfileBuilder& builder_;
  std::vector<std::optional<model::StringId>> strings_;
  std::vector<Location> locations_;
  // Filled when first needed. Nothing where the names depend on the caller, as folded code's do.
  std::map<std::pair<stacks::BinaryId, uint64_t>, std::optional<uint32_t>> by_address_;
  std::map<std::pair<uint64_t, std::string_view>, int> kernel_rows_;  // By address and symbol.
};

}  // namespace flame::host::flame_file
