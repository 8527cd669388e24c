// Clang's outliner moves the divisions, which take nearly all of the time, into a function of its
// own.
#include "burn.h"

#define DIVIDE(x, by) ((((x) / (by) + 0x1234567890) / (by) + 0x2345678901) / (by) + 0x3456789012)

CALLED unsigned long first(unsigned long x, unsigned long by) {
  return DIVIDE(x, by) * 3;
}

CALLED unsigned long second(unsigned long x, unsigned long by) {
  return DIVIDE(x, by) >> 1;
}

int main(int count, char** arguments) {
  (void)arguments;
  unsigned long x = 1;
  for (long i = 0; i < 1000000; ++i) x = second(first(x, count), count);
  return x == 0;
}
