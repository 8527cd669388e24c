#pragma once

#include <cstdint>
#include <optional>

#include "host/profiling/latency/wait_index.h"

namespace flame::host::latency {

struct SampledWork {
  model::StringId function = model::kEmptyString;
  uint64_t samples = 0;  // All of the thread's in that time.
};

// The program's innermost function that most of a thread's CPU samples between these times are in.
// Nothing unless they stand for a third of the time.
std::optional<SampledWork> sampled_work(const WaitIndex& index, model::ThreadId thread,
                                        uint64_t from_ns, uint64_t to_ns);

}  // namespace flame::host::latency
