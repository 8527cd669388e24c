#pragma once

#include <linux/perf_event.h>

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "agent/perf/perf_kernel.h"
#include "agent/perf/ring.h"

namespace flame::agent::uprobes {

// The kernel keeps uprobes in a process while one of its living threads owns an event on them. But
// to switch quickly between related tasks, it swaps their inherited events. A process whose events
// then die with a relative silently loses its uprobes. Here are two remedies.

// An event that prevents the swap in every task that inherits it. Needs Linux 6.12.
std::optional<perf_event_attr> event_that_prevents_context_swap(const perf_event_attr& base,
                                                                perf::PerfKernel& kernel,
                                                                uint32_t cpu);

// Gives each child process idle events on the uprobes, which the agent keeps alive.
class UprobeAnchors {
 public:
  void follow(const perf::RingRecord& record, std::span<const perf_event_attr> uprobes);
  // True if a relative exited before some child had been anchored.
  bool came_late() const { return came_late_; }

 private:
  struct Child {
    std::vector<base::UniqueFd> events;
    uint64_t anchored_ns = UINT64_MAX;
  };

  static Child anchor(pid_t pid, std::span<const perf_event_attr> uprobes);

  std::map<uint32_t, Child> children_;
  bool came_late_ = false;
};

}  // namespace flame::agent::uprobes
