#pragma once

#include "agent/sampling/event_choice.h"

namespace flame {

// Sets `plan.base` to the most that this kernel allows on the plan's CPUs, with a notice for each
// feature that is dropped. Throws Error if it allows nothing.
void choose_base_event(const wire::StartRecording& request, pid_t scope, PerfKernel& kernel,
                       EventPlan& plan);

void exclude_kernel(perf_event_attr& attr);

}  // namespace flame
