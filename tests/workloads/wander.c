// wander [CPU_SECONDS]
// Every stack is another random path of 1,500 calls, so a recording of it compresses badly.
#include "workload.h"

FRAME static void go_left(int depth);
FRAME static void go_right(int depth);

INLINED void step(int depth) {
  if (depth == 0) return spin(50000);
  lrand48() % 2 == 0 ? go_left(depth - 1) : go_right(depth - 1);
}

FRAME static void go_left(int depth) {
  step(depth);
  STAY();
}

FRAME static void go_right(int depth) {
  step(depth);
  STAY();
}

int main(int argc, char** argv) {
  while (argc < 2 || clock() < atof(argv[1]) * CLOCKS_PER_SEC) go_left(1500);
  return 0;
}
