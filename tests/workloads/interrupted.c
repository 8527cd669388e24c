// interrupted SECONDS PERIOD_NS
// Steady work under a storm of timer interrupts, from a sampling event that nobody reads. It
// prints what share of its time they took, as "interrupt_percent PERCENT".
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

// In the best 10 ms, since the agent's own work takes some of the others.
FRAME static double rounds_per_s(double seconds) {
  double best = 0;
  for (const double end_s = now_s() + seconds; now_s() < end_s;) {
    const double start_s = now_s();
    double rounds = 0;
    for (; now_s() < start_s + 0.01; ++rounds) spin(10000);
    const double rate = rounds / (now_s() - start_s);
    if (rate > best) best = rate;
  }
  return best;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const double calm = rounds_per_s(0.2);
  struct perf_event_attr storm = {.type = PERF_TYPE_SOFTWARE,
                                  .size = sizeof storm,
                                  .config = PERF_COUNT_SW_CPU_CLOCK,
                                  .sample_period = strtoull(argv[2], NULL, 10)};
  if (syscall(SYS_perf_event_open, &storm, 0, -1, -1, 0) < 0) return 1;
  printf("interrupt_percent %f\n", 100 * (1 - rounds_per_s(atof(argv[1])) / calm));
  return 0;
}
