// Spends nearly all its time inside libc and libm, most of which has no unwind tables on riscv64.
// The shares depend on the library; what is known is which function calls which part of it.

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "workload.h"

enum { kTextBytes = 2048, kBlocks = 64 };

// Volatile, so that the compiler neither folds the calls nor drops them.
static volatile double number = 1.7;
static volatile size_t length = kTextBytes - 1;
static volatile double sink;
static void* volatile blocks[kBlocks];

FRAME static void use_strings(void) {
  static char text[kTextBytes], copy[kTextBytes];
  for (int i = 0; i < 60; ++i) {
    memset(text, 'a' + i % 26, length);
    memcpy(copy, text + 1, length);
    sink = (double)strlen(copy) + memcmp(text, copy, length) + (strchr(text, '!') != NULL);
  }
}

FRAME static void use_heap(void) {
  for (int pass = 0; pass < 16; ++pass) {
    for (int i = 0; i < kBlocks; ++i) blocks[i] = malloc(24 + (size_t)i * 23);
    for (int i = 0; i < kBlocks; ++i) free(blocks[i * 5 % kBlocks]);
  }
}

FRAME static void use_formatting(void) {
  char text[96];
  for (int i = 0; i < 50; ++i) {
    snprintf(text, sizeof text, "%.12g %s %08x", number * i, "volts", (unsigned)i);
    sink = strtod(text, NULL);
  }
}

FRAME static void use_math(void) {
  for (int i = 1; i < 300; ++i) {
    const double x = number * i;
    sink = sin(x) + pow(x, number) + atan2(x, number) + log(x) + tgamma(number + i % 9);
  }
}

int main(int argc, char** argv) {
  const double end_s = deadline_s(argc, argv);
  while (now_s() < end_s) {
    use_strings();
    use_heap();
    use_formatting();
    use_math();
  }
  return 0;
}
