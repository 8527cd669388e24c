#pragma once

#include <string>
#include <vector>

#include "agent/perf/events/event_names.h"
#include "agent/perf/perf_kernel.h"
#include "proto/event_list.pb.h"

namespace flame::agent::perf {

// The CPUs of each kind of core.
using Clusters = std::vector<std::vector<uint32_t>>;

// Tries each matching event for a few milliseconds on the first CPU of each cluster. Tracepoints
// are listed but not tried.
wire::EventList list_events(const std::string& pattern, const Clusters& clusters,
                            PerfKernel& kernel, const events::EventDirs& directories);

// The same, with this board's clusters and kernel.
wire::EventList list_events(const wire::ListEvents& request);

}  // namespace flame::agent::perf
