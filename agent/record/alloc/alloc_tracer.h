#pragma once

#include <memory>

#include "agent/perf/tracer.h"

namespace flame::agent::alloc {

// Throws Error, with a remedy, unless this kernel lets the agent trace allocations safely.
void require_allocation_tracing(perf::PerfKernel& kernel);

// Samples each request to the allocators that the host has located. Throws Error.
std::unique_ptr<perf::Tracer> make_alloc_tracer(const perf::TracerContext& context);

}  // namespace flame::agent::alloc
