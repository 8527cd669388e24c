#pragma once

#include <string>
#include <vector>

#include "host/profiling/growth/growth.h"

namespace flame::host::growth {

// `seconds` is the longest that any of the processes was watched.
std::vector<std::string> verdict_of(const Growth& growth, double seconds, bool may_lack_frees);

}  // namespace flame::host::growth
