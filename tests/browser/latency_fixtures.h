#pragma once

// Profiles with waits and spans, whose truth latency.test.ts knows.

#include <string>

#include "host/profiling/model/profile.h"

namespace flame::fixtures {

struct LoopOptions {
  bool has_waits = true;
  bool has_wakeups = true;
  std::string suffix;  // Of every name.
};

host::model::Profile late_loop(const LoopOptions& options);
// A million waits in 20 seconds, and 125,000 spans.
host::model::Profile storm();

}  // namespace flame::fixtures
