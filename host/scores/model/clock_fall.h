#pragma once

#include <cstddef>
#include <optional>
#include <span>

namespace flame::host::scores {

inline constexpr size_t kFewestClockReadings = 5;

struct ClockFall {
  double from_mhz = 0;
  double to_mhz = 0;  // The lowest that lasted.
  size_t first_low_reading = 0;
};

// The one rule by which bench and stress judge a clock, from its readings in order under like
// loads. Neither a stray reading nor jitter is a fall.
std::optional<ClockFall> find_clock_fall(std::span<const double> mhz);

}  // namespace flame::host::scores
