#pragma once

#include <memory>
#include <vector>

#include "agent/perf/tracer.h"

namespace flame::agent::record {

// Makes the tracers that the request asks for, and adds their events to the plan. Throws Error.
std::vector<std::unique_ptr<perf::Tracer>> make_tracers(const perf::TracerContext& context);

}  // namespace flame::agent::record
