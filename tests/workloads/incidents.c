// incidents spike|grow|stall|hang|crash|none QUIET_S AFTER_S
// A light load of marked frames, with one incident between two quiet times.
#define _GNU_SOURCE
#include <flame_span.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "workload.h"

static uint64_t millisecond;

INLINED void spin_for(double seconds) {
  for (const double end_s = now_s() + seconds; now_s() < end_s;) spin(millisecond);
}

FRAME static void poll_inputs(void) {
  spin_for(0.001);
  STAY();
}

FRAME static void stay_quiet(double seconds) {
  for (const double end_s = now_s() + seconds; now_s() < end_s; usleep(9000)) {
    FLAME_SPAN("frame");
    poll_inputs();
  }
}

FRAME static void work_for(double seconds) {
  spin_for(seconds);
  STAY();
}

FRAME static void start_up(void) {
  work_for(0.4);
  STAY();
}

FRAME static void rebuild_index(void) {
  work_for(1);
  STAY();
}

FRAME static void late_frame(void) {
  FLAME_SPAN("frame");
  work_for(0.4);
}

static void hung_frame(void) {
  FLAME_SPAN("frame");
  sleep(5);
}

FRAME static void last_words(void) {
  work_for(0.3);
  raise(SIGSEGV);
  STAY();
}

FRAME static void grow(void) {
  static volatile char ballast[24 << 20];
  for (size_t at = 0; at < sizeof ballast; at += 4096) ballast[at] = 1;
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  millisecond = (uint64_t)(iterations_per_s() / 1000);
  start_up();
  puts("started");
  fflush(stdout);
  stay_quiet(atof(argv[2]));
  if (strcmp(argv[1], "spike") == 0) rebuild_index();
  if (strcmp(argv[1], "grow") == 0) grow();
  if (strcmp(argv[1], "stall") == 0) late_frame();
  if (strcmp(argv[1], "hang") == 0) hung_frame();
  if (strcmp(argv[1], "crash") == 0) last_words();
  stay_quiet(atof(argv[3]));
  return 0;
}
