#pragma once

#include <memory>

#include "agent/perf/event_choice.h"
#include "agent/perf/tracer.h"

namespace flame::agent::off_cpu {

// Times every wait from the kernel's context switch records, and takes stacks for as many waits as
// its overhead budget allows. Adds to the plan's notices.
std::unique_ptr<perf::Tracer> make_off_cpu_tracer(perf::EventPlan& plan);

}  // namespace flame::agent::off_cpu
