#pragma once

#include <algorithm>

#include "host/profiling/model/profile.h"

namespace flame::host::model {

// The duration without the pauses between joined recordings.
inline uint64_t recorded_ns(const Profile& profile) {
  uint64_t left_ns = profile.origin.duration_ns;
  for (const MissingSamples& gap : profile.gaps) {
    if (gap.cause != MissingSamples::Cause::kNotRecorded) continue;
    left_ns -= std::min(left_ns, gap.to_ns - gap.from_ns);
  }
  return left_ns;
}

}  // namespace flame::host::model
