#pragma once

#include <functional>

#include "host/link/agent_link.h"

namespace flame::host::link {

struct BenchObserver {
  std::function<void(const wire::BenchRecord&)> on_record;
  std::function<void(const wire::BenchProgress&)> on_progress;
};

// Runs probes until they are done or the user interrupts them. Throws Error if the agent refuses
// or the link is lost; the records observed until then stand.
wire::BenchEnd run_bench(AgentLink& link, const wire::StartBench& start,
                         const BenchObserver& observer);

}  // namespace flame::host::link
