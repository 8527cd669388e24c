#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "host/profiling/model/board_tracks.h"
#include "host/profiling/model/profile.h"

namespace flame::host::tracks {

// A governor slows a CPU that has little to do, which costs the target nothing. So a cluster's
// clock counts only at the readings around which the target ran there, and either one such CPU was
// nearly always busy or the clock stood at its limit.
struct BusyClock {
  struct Point {
    size_t reading = 0;
    int32_t mhz = 0;
  };

  const model::Track* clock = nullptr;
  const model::Track* limit = nullptr;  // Or null.
  bool ran_target = false;              // At any time.
  std::vector<Point> points;
};

// One for each cluster. They refer to the profile's tracks.
std::vector<BusyClock> busy_clocks(const model::Profile& profile);

// The mean of those points. Without any, the clock of the target's CPUs if it never changed.
std::optional<double> target_clock_mhz(const model::Profile& profile);

}  // namespace flame::host::tracks
