#pragma once

#include <vector>

#include "agent/probes/probe.h"

namespace flame::agent::probes {

// The code of requested_probes(). Throws UsageError.
std::vector<Probe> choose_probes(const wire::StartBench& request);

// Fills in the compiler, flags and C library that the probes were built with.
void describe_probe_build(wire::BenchHeader& header);

}  // namespace flame::agent::probes
