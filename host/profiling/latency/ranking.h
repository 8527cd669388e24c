#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "host/profiling/latency/habits.h"

namespace flame::host::latency {

struct RankedWait {
  const model::Wait* wait = nullptr;
  std::optional<Delay> delay;  // Nothing if the wait is an ordinary one.
  // For the worst wait of a cause, how many of its waits were at least half as bad. Otherwise 0.
  uint64_t times = 0;
};

// The worst wait of each cause, so that no cause hides another. Those that matter most come first.
// Then come the other unusual waits, and last the longest ordinary ones, until there are `most`.
struct Ranking {
  std::vector<RankedWait> waits;
  size_t causes = 0;  // Before the list was cut.
};

Ranking rank_waits(const WaitIndex& index, size_t most);

}  // namespace flame::host::latency
