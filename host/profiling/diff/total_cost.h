#pragma once

#include "host/profiling/diff/diff.h"

namespace flame::host::diff {

// Sets the verdict's total, or says why there is none. The noise of the shown scales comes first.
void find_total_cost(Diff& diff);

}  // namespace flame::host::diff
