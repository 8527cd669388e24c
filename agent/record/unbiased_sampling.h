#pragma once

#include "agent/perf/event_choice.h"

namespace flame::agent::record {

// Decides, for each planned event, whether it is opened on the target's threads or on the CPUs.
//
// A per-thread event starts with a full period, so a thread that runs for less is never sampled.
// Where permitted, each CPU is therefore sampled whatever runs on it, and the recorder keeps the
// target's samples. Otherwise CPU time gets a second, faster event, which is used while short-lived
// threads matter, and whose samples are thinned to the requested rate.
void sample_without_bias(perf::EventPlan& plan, pid_t scope, perf::PerfKernel& kernel);

}  // namespace flame::agent::record
