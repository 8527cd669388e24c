// short-calls SECONDS
// Calls main;call_one;call_two;call_three so often that prologues and epilogues take most of its
// time.

#include "workload.h"

FRAME static void call_three(void) {
  STAY();
}

FRAME static void call_two(void) {
  call_three();
  STAY();
}

FRAME static void call_one(void) {
  call_two();
  STAY();
}

int main(int argc, char** argv) {
  for (const double end_s = deadline_s(argc, argv); now_s() < end_s;) {
    for (int round = 0; round < 10000; ++round) call_one();
  }
  return 0;
}
