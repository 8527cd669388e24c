// A shared library, where the program is dynamic.
#include <string.h>

#include "shapes.h"

static __thread long calls;

APART long library_fold(long (*step)(long), long count) {
  long sum = 0;
  for (long i = 0; i < count; ++i) sum += step(sum + i);
  return sum + ++calls;
}

APART long library_forward(long value) {
  return (long)strlen((const char*)opaque((long)"forwarded") + (value & 3));
}
