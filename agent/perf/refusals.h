#pragma once

#include <sys/types.h>

#include <string>

#include "agent/perf/perf_kernel.h"

namespace flame::agent::perf {

// Why perf_event_open gave `code` for thread `tid`, and the setting that would allow it.
std::string explain_refusal(int code, pid_t tid, PerfKernel& kernel);

// The present perf_event_paranoid, and how to lower it to `needed`.
std::string paranoid_advice(int needed, PerfKernel& kernel);

// Why a ring could not be mapped.
std::string explain_ring_refusal(int code, size_t ring_bytes, PerfKernel& kernel);

}  // namespace flame::agent::perf
