// vector-frames SECONDS [BYTES]
// Holds scalable vectors across calls, so that the size of two frames depends on their length. It
// spins or naps under main;outer;inner. With BYTES, it first gives its SVE vectors that length.
#include <sys/prctl.h>
#include <unistd.h>

#include "workload.h"

#if defined(__riscv)
#include <riscv_vector.h>
typedef vuint8m1_t Vector;
#define LOAD() __riscv_vle8_v_u8m1(bytes, __riscv_vsetvlmax_e8m1())
#define STORE(vector) __riscv_vse8_v_u8m1(bytes, vector, __riscv_vsetvlmax_e8m1())
#else
#include <arm_sve.h>
typedef svuint8_t Vector;
#define LOAD() svld1_u8(svptrue_b8(), bytes)
#define STORE(vector) svst1_u8(svptrue_b8(), bytes, vector)
#endif
// The vector stays in its frame.
#define KEEP(vector) __asm__ volatile("" : : "r"(&(vector)) : "memory")

static uint8_t bytes[256];

FRAME static void inner(void) {
  Vector held = LOAD();
  KEEP(held);
  spin(next_unit());
  usleep(1000);
  STORE(held);
}

FRAME static void outer(void) {
  Vector held = LOAD();
  KEEP(held);
  inner();
  STORE(held);
}

int main(int argc, char** argv) {
  if (argc > 2 && prctl(PR_SVE_SET_VL, atoi(argv[2])) != atoi(argv[2])) return 1;
  const double end_s = deadline_s(argc, argv);
  while (now_s() < end_s) outer();
  return 0;
}
