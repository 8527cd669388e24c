#pragma once

#include <memory>

#include "agent/perf/tracer.h"

namespace flame::agent::spans {

// Throws Error, with a remedy, unless this kernel lets the agent time functions safely.
void require_function_spans(perf::PerfKernel& kernel);

// Makes a span of each call of the functions that the host has located. Its uprobes are on their
// return instructions: the kernel's return probes change the return address, which breaks
// exceptions, fibers and unwinding. Throws Error.
std::unique_ptr<perf::Tracer> make_function_tracer(const perf::TracerContext& context);

}  // namespace flame::agent::spans
