#pragma once

#include <string>
#include <vector>

#include "host/profiling/growth/growth.h"
#include "host/profiling/model/heap_history.h"

namespace flame::host::growth {

// `seconds` is the longest that any of the processes was watched.
std::vector<std::string> verdict_of(const Growth& growth, double seconds,
                                    const model::HeapHistory& history);

}  // namespace flame::host::growth
