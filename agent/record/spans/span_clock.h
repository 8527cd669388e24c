#pragma once

#include <cstdint>

namespace flame::agent::spans {

// Converts a program's times, near one moment, to the recording's clock and back.
struct ClockScale {
  uint64_t ticks = 0;
  uint64_t ns = 0;
  double ns_per_tick = 1;

  int64_t to_ns(uint64_t time) const;
  uint64_t to_ticks(uint64_t time_ns) const;
};

// Follows the CPU's counter, which flame_span.h reads because the kernel's clock costs too much.
class CounterClock {
 public:
  // Takes 2 ms, to learn the counter's rate.
  CounterClock();

  void update();
  const ClockScale& scale() const { return scale_; }

 private:
  ClockScale origin_;  // The rate is measured from here.
  ClockScale scale_;
  uint64_t least_baseline_ns_ = 0;
};

}  // namespace flame::agent::spans
