#pragma once

#include "host/profiling/model/profile.h"

namespace flame::host::model {

// An allocation's stack without the allocator's frames.
inline StackId call_site_of(const Profile& profile, StackId stack) {
  while (stack != kEmptyStack && profile.frames[profile.stacks[stack].frame].wait_mechanism)
    stack = profile.stacks[stack].parent;
  return stack;
}

}  // namespace flame::host::model
