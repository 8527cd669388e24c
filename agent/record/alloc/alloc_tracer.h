#pragma once

#include <memory>

#include "agent/perf/tracer.h"

namespace flame {

// Samples each request to the allocators that the host has located. Throws Error.
std::unique_ptr<Tracer> make_alloc_tracer(const TracerContext& context);

}  // namespace flame
