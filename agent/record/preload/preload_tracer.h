#pragma once

#include <sys/types.h>

#include <memory>

#include "agent/perf/tracer.h"

namespace flame::agent::preload {

// Whether a running process carries the heap library.
bool is_loaded_in(pid_t pid);

// Records the heap of each target process that carries the library, and puts the library into a
// command's environment. It needs nothing of the kernel. Throws Error.
std::unique_ptr<perf::Tracer> make_preload_tracer(const perf::TracerContext& context);

}  // namespace flame::agent::preload
