#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <optional>
#include <utility>
#include <vector>

#include "host/profiling/model/profile_builder.h"

namespace flame::host::heap {

// Takes the preloaded library out of stacks, and tells the allocator from the code that calls it.
class AllocatorFrames {
 public:
  explicit AllocatorFrames(model::ProfileBuilder& builder) : builder_(builder) {}

  // As it would be without the library. Time in the library itself goes to one frame that says so.
  model::StackId of_sample(model::StackId stack);
  // It ends in the function that the program called, such as malloc. Every frame below the call
  // site is Frame::wait_mechanism, so that tables give the bytes to the site.
  model::StackId of_allocation(model::StackId stack);
  // Call once the builder has renumbered its stacks.
  void forget_stacks();
  // Those walked since the last call.
  size_t take_frame_count() { return std::exchange(frames_walked_, 0); }

 private:
  std::vector<model::FrameId> path_of(model::StackId stack);
  // Returns the outermost of the library's frames at the path's end, if it ends in any.
  std::optional<model::Frame> remove_library(std::vector<model::FrameId>& path) const;

  model::ProfileBuilder& builder_;
  size_t frames_walked_ = 0;
  boost::unordered_flat_map<model::StackId, model::StackId> samples_;
  boost::unordered_flat_map<model::StackId, model::StackId> allocations_;
};

// Whether a stack from of_allocation() is that of the 71 KiB which libstdc++ sets aside for
// exceptions as it is loaded, and never frees.
bool is_runtime_reserve(const model::Profile& profile, model::StackId stack);

// These two take what is left of the library out of a profile whose stacks no longer have it. The
// first comes before its warnings are written, which need the modules' ids to hold.
std::vector<model::ModuleId> disown_library(model::Profile& profile);
void erase_modules(model::Profile& profile, const std::vector<model::ModuleId>& modules);

}  // namespace flame::host::heap
