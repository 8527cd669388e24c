#pragma once

#include <vector>

#include "host/profiling/model/filter.h"

namespace flame::host::model {

// One for each flag that was given. Throws UsageError.
std::vector<Filter::Condition> parse_conditions(const FilterFlags& flags);

}  // namespace flame::host::model
