#pragma once

#include "host/profile/profile.h"

namespace flame {

// Folded text has stacks and weights, but no threads, times or CPUs. Its samples all belong to this
// stand-in, which no view shows; a first frame may be a thread's name or a function.
inline constexpr Thread kNoThread{};

inline bool has_bare_stacks(const Profile& profile) {
  return profile.threads.size() == 1 && profile.threads[0] == kNoThread;
}

}  // namespace flame
