#pragma once

#include <memory>
#include <vector>

#include "agent/perf/tracer.h"

namespace flame {

// Makes the tracers that the request asks for, and adds their events to the plan. Throws Error.
std::vector<std::unique_ptr<Tracer>> make_tracers(const TracerContext& context);

}  // namespace flame
