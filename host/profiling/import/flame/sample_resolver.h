#pragma once

#include <optional>

#include "host/profiling/import/flame/analysis_keeper.h"
#include "host/profiling/import/flame/sample_stack_list.h"
#include "host/profiling/import/flame/stored_stacks.h"
#include "host/profiling/import/heap/allocator_frames.h"

namespace flame::host::flame_file {

// Gives each sample of a recording its stack, from the stored analysis where there is one and
// otherwise by unwinding, and tells the keeper what it was.
class SampleResolver {
 public:
  SampleResolver(stacks::Resolver& resolver, model::ProfileBuilder& builder)
      : resolver_(resolver), builder_(builder) {}

  void keep_with(AnalysisKeeper& keeper) { keeper_ = &keeper; }
  // For a recording of the heap, whose stacks may have the preloaded library's frames.
  void trim_with(heap::AllocatorFrames& frames) { allocator_frames_ = &frames; }
  // See StoredStacks.
  void use_stored(const std::shared_ptr<const wire::Analysis>& analysis,
                  std::vector<stacks::BinaryId> binaries);
  bool has_stored() const { return stored_.has_value(); }

  void begin_packet(uint32_t checksum);
  // These two go around each sample, whether or not it is resolved.
  void begin_sample(const wire::Sample& sample);
  void end_sample(const wire::Sample& sample, uint64_t time_ns);

  model::StackId resolve(const stacks::SampleRecord& sample, const stacks::SampleConfig& config,
                         const stacks::AddressSpace& space);
  model::StackId symbolize(const stacks::SampleRecord& sample, const stacks::SampleConfig& config,
                           const stacks::UserStack& user);
  // The user frames that were unwound for the sample in hand.
  size_t unwound_frames() const { return unwound_frames_; }

 private:
  stacks::NamedStack user_stack(const stacks::SampleRecord& sample, stacks::SampleConfig config,
                                const stacks::AddressSpace& space);
  model::StackId complete(const stacks::SampleRecord& sample, const stacks::SampleConfig& config,
                          const stacks::NamedStack& user);

  stacks::Resolver& resolver_;
  model::ProfileBuilder& builder_;
  AnalysisKeeper* keeper_ = nullptr;
  heap::AllocatorFrames* allocator_frames_ = nullptr;
  std::optional<StoredStacks> stored_;
  std::optional<SampleStackList> list_;
  uint32_t checksum_ = 0;  // Of the packet in hand.
  // Of the sample in hand.
  StoredStackId stored_id_ = kNoStoredStack;
  StoredStackId kept_id_ = kNoStoredStack;
  size_t unwound_frames_ = 0;
  bool is_allocation_ = false;
};

}  // namespace flame::host::flame_file
