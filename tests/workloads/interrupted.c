// interrupted SECONDS SAMPLE_PERIOD_NS
// Steady work under a storm of timer interrupts, from a sampling event that nobody reads. It
// prints what share of its time they took, as "interrupt_percent PERCENT".
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

// The test boards charge interrupts to this clock, but not the work of the agent or of others.
static double own_time_s(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

FRAME static double rounds_per_s(double seconds) {
  const double start_s = own_time_s();
  double rounds = 0;
  for (; own_time_s() < start_s + seconds; ++rounds) spin(100000);
  return rounds / (own_time_s() - start_s);
}

// Each interrupt reads a large group into a ring that is overwritten, which makes its handler long.
static int open_storm(uint64_t period_ns) {
  struct perf_event_attr clock = {
      .type = PERF_TYPE_SOFTWARE, .size = sizeof clock, .config = PERF_COUNT_SW_CPU_CLOCK};
  struct perf_event_attr leader = clock;
  leader.sample_period = period_ns;
  leader.sample_type = PERF_SAMPLE_READ;
  leader.read_format = PERF_FORMAT_GROUP;
  const int storm = (int)syscall(SYS_perf_event_open, &leader, 0, -1, -1, 0);
  for (int i = 0; i < 100; ++i) {
    if (syscall(SYS_perf_event_open, &clock, 0, -1, storm, 0) < 0) exit(1);
  }
  if (mmap(NULL, 65 * (size_t)getpagesize(), PROT_READ, MAP_SHARED, storm, 0) == MAP_FAILED)
    exit(1);
  return storm;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const double calm = rounds_per_s(0.1);
  uint64_t period_ns = 1000000;
  const int storm = open_storm(period_ns);
  const double handler_ns = (double)period_ns * (1 - rounds_per_s(0.1) / calm);
  // About a quarter of the time. With the golden ratio, the samples meet every phase of the storm.
  const double sample_period_ns = atof(argv[2]);
  period_ns = (uint64_t)(sample_period_ns / ((int)(sample_period_ns / (4 * handler_ns)) + 0.618));
  if (ioctl(storm, PERF_EVENT_IOC_PERIOD, &period_ns) != 0) return 1;
  printf("interrupt_percent %f\n", 100 * (1 - rounds_per_s(atof(argv[1])) / calm));
  return 0;
}
