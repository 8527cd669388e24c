// large-frame SECONDS
// Spends a tenth of its time under a frame of 48 KB, as CPython does in select.

#include "workload.h"

FRAME static void work_for(double seconds) {
  for (const double end_s = now_s() + seconds; now_s() < end_s;) spin(2000);
  STAY();
}

FRAME static void under_large_frame(void) {
  volatile char frame[48000];
  frame[0] = 0;
  work_for(0.002);
  frame[1] = frame[0];
}

int main(int argc, char** argv) {
  for (const double end_s = deadline_s(argc, argv); now_s() < end_s; work_for(0.018))
    under_large_frame();
  return 0;
}
