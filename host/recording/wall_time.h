#pragma once

#include "host/profile/profile.h"

namespace flame {

// Joins `waits` and `rest`, in which each thread's running time is shared out, evenly and in order,
// among its samples of the profile's first measure. Where the kernel was not sampled, a sample
// gets no more than its period, and the remainder stays as it was.
Measure wall_time(const Profile& profile, const Measure& rest, const Measure& waits,
                  bool samples_kernel);

}  // namespace flame
