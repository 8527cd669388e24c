// What the workloads with known shares have in common. Each repeats a round, in which every call
// path runs the same loop for a stated number of units.
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <time.h>

// A function that keeps its frame and its name: not inlined, cloned or merged with a twin.
#if __has_attribute(noipa)
#define FRAME __attribute__((noipa))
#else
#define FRAME __attribute__((noinline))
#endif
#define INLINED static inline __attribute__((always_inline))
// After a function's last call, so that the call does not become a jump.
#define STAY() __asm__ volatile("")

// Aligned, since an emulator runs a loop that crosses a page several times slower.
FRAME __attribute__((aligned(256), unused)) static void spin(uint64_t iterations) {
  uint64_t state = iterations;
  for (; iterations > 0; --iterations) {
#pragma GCC unroll 16  // an emulator that counts instructions pays for every branch
    for (int step = 0; step < 16; ++step) {
      state += iterations;
      __asm__ volatile("" : "+r"(state));
    }
  }
}

static inline double now_s(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static inline double iterations_per_s(void) {
  const uint64_t iterations = 10000;
  double best_s = 1;
  for (int trial = 0; trial < 4; ++trial) {
    const double start_s = now_s();
    spin(iterations);
    const double took_s = now_s() - start_s;
    if (took_s > 0 && took_s < best_s) best_s = took_s;
  }
  return (double)iterations / best_s;
}

// The iterations in one unit of the next round: about 3 ms on any machine, which dwarfs the cost of
// an emulated signal or wake-up. Rounds vary, so that no sampling rate can fall into step with
// them.
static inline uint64_t next_unit(void) {
  static double speed;
  if (speed == 0) speed = iterations_per_s();
  return (uint64_t)(speed * 0.003 * (0.5 + drand48()));
}

// Every workload runs for the seconds in its first argument, or for ever.
static inline double deadline_s(int argc, char** argv) {
  return argc > 1 ? now_s() + atof(argv[1]) : 1e300;
}
