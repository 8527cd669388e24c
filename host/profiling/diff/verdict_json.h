#pragma once

#include "host/profiling/diff/diff.h"
#include "host/support/json.h"

namespace flame::host::diff {

support::Json verdict_json(const Diff& diff);

}  // namespace flame::host::diff
