#pragma once

#include <memory>

#include "agent/perf/tracer.h"
#include "agent/record/uprobes/kernel_support.h"

namespace flame::agent::alloc {

inline constexpr uprobes::Purpose kCountingAllocations{
    "--alloc", "; -e page-faults needs no uprobes, and shows what touches new memory"};

// Throws Error, with a remedy, unless this kernel lets the agent trace allocations safely.
void require_allocation_tracing(perf::PerfKernel& kernel, const uprobes::Purpose& purpose);

// Follows the heap with uprobes on the allocators that the host has located. Throws Error.
std::unique_ptr<perf::Tracer> make_alloc_tracer(const perf::TracerContext& context);

}  // namespace flame::agent::alloc
