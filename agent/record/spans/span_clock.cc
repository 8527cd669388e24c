#include "agent/record/spans/span_clock.h"

#include <flame_span.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "agent/os/system.h"

namespace flame::agent::spans {
namespace {

// The quickest of a few tries, since an interrupt may come between the readings.
ClockScale read_both_clocks() {
  ClockScale best;
  uint64_t best_width = UINT64_MAX;
  for (int tries = 0; tries < 4; ++tries) {
    const uint64_t before = flame_span_ticks_();
    const uint64_t time_ns = os::now_ns();
    const uint64_t width = flame_span_ticks_() - before;
    if (width >= best_width) continue;
    best_width = width;
    best = {before + width / 2, time_ns};
  }
  return best;
}

int64_t scaled(uint64_t difference, double factor) {
  constexpr double kFar = 1e18;  // The program chose the difference.
  return static_cast<int64_t>(
      std::clamp(static_cast<double>(static_cast<int64_t>(difference)) * factor, -kFar, kFar));
}

}  // namespace

int64_t ClockScale::to_ns(uint64_t time) const {
  return static_cast<int64_t>(ns) + scaled(time - ticks, ns_per_tick);
}

uint64_t ClockScale::to_ticks(uint64_t time_ns) const {
  return ticks + scaled(time_ns - ns, 1 / ns_per_tick);
}

CounterClock::CounterClock() : origin_(read_both_clocks()), scale_(origin_) {
  ::usleep(2000);
  update();
}

void CounterClock::update() {
  const ClockScale now = read_both_clocks();
  const auto error_ns =
      static_cast<uint64_t>(std::abs(scale_.to_ns(now.ticks) - static_cast<int64_t>(now.ns)));
  const bool has_rate = scale_.ticks != origin_.ticks;
  if (has_rate && error_ns > base::kNsPerMs + (now.ns - scale_.ns) / 50) {
    origin_ = now;  // The board was suspended, and only one of the two went on.
    least_baseline_ns_ = base::kNsPerSecond;
  }
  if (now.ns > origin_.ns + least_baseline_ns_ && now.ticks > origin_.ticks) {
    scale_.ns_per_tick =
        static_cast<double>(now.ns - origin_.ns) / static_cast<double>(now.ticks - origin_.ticks);
  }
  scale_.ticks = now.ticks;
  scale_.ns = now.ns;
}

}  // namespace flame::agent::spans
