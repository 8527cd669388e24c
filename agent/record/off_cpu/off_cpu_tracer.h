#pragma once

#include <memory>

#include "agent/perf/event_choice.h"
#include "agent/perf/tracer.h"

namespace flame {

// Times every wait from the kernel's context switch records, and takes stacks for as many waits as
// its overhead budget allows. Adds to the plan's notices.
std::unique_ptr<Tracer> make_off_cpu_tracer(EventPlan& plan);

}  // namespace flame
