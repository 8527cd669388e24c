#pragma once

#include <functional>

#include "host/link/agent_link.h"

namespace flame::host::link {

struct StressObserver {
  std::function<void(const wire::StressStart&)> on_start;
  std::function<void(const wire::StressReading&)> on_reading;
  std::function<void(const wire::StressEnd&, bool was_interrupted)> on_end;
};

// Loads the board until the agent ends that or the user interrupts it. Throws Error if the agent
// refuses or the link is lost; what was observed until then stands.
void watch_stress(AgentLink& link, const wire::StartStress& start, const StressObserver& observer);

}  // namespace flame::host::link
