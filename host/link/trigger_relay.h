#pragma once

#include <atomic>
#include <thread>

#include "host/link/agent_link.h"

namespace flame::host::link {

// From this call on, SIGUSR2 does not end the program.
void catch_sigusr2();

// While it lives, it passes each SIGUSR2 on to the recording of that link.
class TriggerRelay {
 public:
  explicit TriggerRelay(AgentLink& link);
  TriggerRelay(const TriggerRelay&) = delete;
  TriggerRelay& operator=(const TriggerRelay&) = delete;
  ~TriggerRelay();

 private:
  std::atomic<bool> has_ended_ = false;
  std::thread thread_;
};

}  // namespace flame::host::link
