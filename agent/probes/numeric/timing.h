#pragma once

#include "agent/probes/numeric/kernel.h"
#include "agent/probes/probe.h"

namespace flame::agent::probes::numeric {

// Runs a kernel of its own on each of the run's CPUs, for about `rate.full_run_s` or a quick run's
// moment, with only Kernel::run on the clock. Each repeat is verified, and the findings become
// checks whose names begin with `check_prefix`. The caller adds the measurement to the result.
wire::Measurement time_kernel(ProbeRun& run, const ProbeRun::Rate& rate,
                              const std::string& check_prefix,
                              const std::function<KernelPtr()>& make);

}  // namespace flame::agent::probes::numeric
