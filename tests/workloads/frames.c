// frames [SECONDS]
// A loop that marks each turn as the span "frame". A frame runs update and draw, which is also the
// span "draw", for about 1 ms each. Every 50th also runs collect_garbage, for about 30 ms. At the
// end it prints what its own clock says of them.
#include <flame_span.h>
#include <stdio.h>

#include "workload.h"

enum { kSlowEvery = 50, kMostFrames = 1 << 16 };

static double lengths_us[kMostFrames];

FRAME static void update(uint64_t unit) {
  spin(unit);
  STAY();
}

FRAME static void draw(uint64_t unit) {
  FLAME_SPAN("draw");
  spin(unit);
}

FRAME static void collect_garbage(uint64_t unit) {
  spin(30 * unit);
  STAY();
}

FRAME static void run_frame(long number, uint64_t unit) {
  update(unit);
  if (number % kSlowEvery == kSlowEvery - 1) collect_garbage(unit);
  draw(unit);
  STAY();
}

// In no span.
FRAME static void between_frames(uint64_t unit) {
  spin(unit / 2);
  STAY();
}

static int by_length(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

int main(int argc, char** argv) {
  const double end_s = deadline_s(argc, argv);
  const double units_per_ms = iterations_per_s() / 1000;
  double total_us = 0;
  long count = 0;
  for (; now_s() < end_s; ++count) {
    const uint64_t unit = (uint64_t)(units_per_ms * (0.8 + 0.4 * drand48()));
    const flame_span frame = flame_span_begin("frame");
    const double start_s = now_s();
    run_frame(count, unit);
    total_us += lengths_us[count % kMostFrames] = (now_s() - start_s) * 1e6;
    flame_span_end(frame);
    between_frames(unit);
  }
  const long kept = count < kMostFrames ? count : kMostFrames;
  if (kept == 0) return 0;
  qsort(lengths_us, (size_t)kept, sizeof *lengths_us, by_length);
  printf("frame_count %ld\ntotal_us %.0f\np50_us %.0f\nmax_us %.0f\n", count, total_us,
         lengths_us[(kept - 1) / 2], lengths_us[kept - 1]);
  return 0;
}
