// interrupted SECONDS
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

// Each round has its own period about `period_ns`, unless that is 0. With a steady one, the samples
// may all meet the storm at one phase.
FRAME static double rounds_per_s(double seconds, int storm, double period_ns) {
  const double start_s = own_time_s();
  double rounds = 0;
  for (; own_time_s() < start_s + seconds; ++rounds) {
    uint64_t next_ns = (uint64_t)(period_ns * (0.8 + 0.4 * drand48()));
    if (next_ns != 0 && ioctl(storm, PERF_EVENT_IOC_PERIOD, &next_ns) != 0) exit(1);
    spin(100000);
  }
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
  if (argc != 2) return 2;
  const double calm = rounds_per_s(0.1, -1, 0);
  const uint64_t period_ns = 1000000;
  const int storm = open_storm(period_ns);
  const double handler_ns = (double)period_ns * (1 - rounds_per_s(0.1, storm, 0) / calm);
  // About a quarter of the time.
  const double stormy = rounds_per_s(atof(argv[1]), storm, 4 * handler_ns);
  printf("interrupt_percent %f\n", 100 * (1 - stormy / calm));
  return 0;
}
