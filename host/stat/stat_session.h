#pragma once

#include <functional>

#include "host/link/agent_link.h"
#include "host/stat/stat_views.h"

namespace flame::host::stat {

struct StatObserver {
  std::function<void(const StatSubject&, size_t run)> on_start;  // Runs count from 1.
  std::function<void(const StatSubject&, const StatInterval&)> on_interval;
  std::function<void(std::string_view)> on_command_output;
  std::function<void(const StatSubject&, const StatResult&)> on_result;
};

// Counts `runs` times, or until Ctrl-C. Throws Error if the agent refuses or the link is lost,
// but first gives the result of any whole runs.
void run_stat(link::AgentLink& link, const wire::StartCounting& start, size_t runs,
              const StatObserver& observer);

}  // namespace flame::host::stat
