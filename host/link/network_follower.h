#pragma once

#include <thread>

#include "host/link/agent_link.h"

namespace flame::host::link {

// The host's end of the network probe, for one benchmark. It has a thread of its own, so that the
// conversation, and with it Ctrl-C, goes on.
class NetworkFollower {
 public:
  NetworkFollower(AgentLink& link, const wire::StartBench& start) : link_(link), start_(start) {}

  // Throws Error for an offer that the benchmark did not ask for.
  void take(const wire::NetworkOffer& offer);

 private:
  void follow(const wire::NetworkOffer& offer, const std::stop_token& stop);

  AgentLink& link_;
  const wire::StartBench& start_;
  std::jthread thread_;
};

}  // namespace flame::host::link
