#pragma once

#include <memory>

#include "agent/perf/tracer.h"

namespace flame::agent::off_cpu {

// Times every wait from the kernel's context switch records, and takes stacks for as many waits as
// its overhead budget allows. Where it may, it also records wake-ups and what ran instead. Adds to
// the plan's notices.
std::unique_ptr<perf::Tracer> make_off_cpu_tracer(const perf::TracerContext& context);

}  // namespace flame::agent::off_cpu
