#pragma once

#include <atomic>
#include <cstdint>

#include "common/base/unique_fd.h"

namespace flame::agent::os {

// Any thread or signal handler may ring it, and any number of listeners hear each ring.
class Doorbell {
 public:
  Doorbell();

  void ring();
  uint32_t rings() const { return rings_; }
  // Nobody may read it. Each ring is an edge for epoll.
  int fd() const { return fd_.get(); }

 private:
  base::UniqueFd fd_;
  std::atomic<uint32_t> rings_ = 0;
};

// From the first call on, SIGUSR2 rings this instead of ending the agent.
const Doorbell& catch_sigusr2();

}  // namespace flame::agent::os
