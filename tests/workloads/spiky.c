// spiky PERIOD_S [BURST_S [POLL_PERCENT [PAUSE_S]]]: a service that takes little of a CPU between
// its pauses, but has a burst of rebuild_index at the end of each period.
#include <unistd.h>

#include "workload.h"

FRAME static void poll_inputs(uint64_t iterations) {
  spin(iterations);
  STAY();
}

FRAME static void rebuild_index(double seconds) {
  uint64_t state = 1;
  for (const double end_s = now_s() + seconds; now_s() < end_s;) {
#pragma GCC unroll 16
    for (int step = 0; step < 100000; ++step) {
      state += (uint64_t)step;
      __asm__ volatile("" : "+r"(state));
    }
  }
}

int main(int argc, char** argv) {
  const double period_s = argc > 1 ? atof(argv[1]) : 60;
  const double burst_s = argc > 2 ? atof(argv[2]) : 1;
  const double poll_share = (argc > 3 ? atof(argv[3]) : 1) / 100;
  const double pause_s = argc > 4 ? atof(argv[4]) : 0.1;
  const uint64_t poll_iterations = (uint64_t)(iterations_per_s() * pause_s * poll_share);
  for (double next_s = now_s() + period_s;;) {
    poll_inputs(poll_iterations);
    usleep((useconds_t)(1e6 * pause_s * (0.5 + drand48())));
    if (now_s() < next_s) continue;
    rebuild_index(burst_s);
    next_s += period_s;
  }
}
