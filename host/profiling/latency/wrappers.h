#pragma once

#include <cstdint>
#include <span>

#include "host/profiling/model/profile.h"

namespace flame::host::latency {

// When a task first waited in the program that a wrapper script became by exec. 0 if there is no
// sign of one. `waits` are all of the task's, in order of time.
uint64_t wrapper_end_ns(const model::Profile& profile, std::span<const model::Wait* const> waits);

}  // namespace flame::host::latency
