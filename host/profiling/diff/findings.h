#pragma once

#include "host/profiling/diff/diff.h"

namespace flame::host::diff {

inline constexpr size_t kMaxFindings = 8;

// Sets the verdict's findings and others. Its total, and the noise of the shown scales, come first.
void find_changes(Diff& diff);

}  // namespace flame::host::diff
