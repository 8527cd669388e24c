// What `family` executes: another binary, so its parent's mappings cannot name its addresses.

#include "workload.h"

FRAME static void executed_work(uint64_t iterations) {
  spin(iterations);
  STAY();
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  executed_work(strtoull(argv[1], NULL, 10));
  return 0;
}
