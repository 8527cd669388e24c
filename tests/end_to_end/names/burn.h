#pragma once

#define CALLED __attribute__((noinline))
#define INLINED inline __attribute__((always_inline))

// Some 10 ms in the function itself. Equal factors make equal code.
#define BURN(factor)                      \
  do {                                    \
    volatile unsigned long state = 1;     \
    for (long i = 0; i < 12000000; ++i) { \
      state = state * (factor) + 1;       \
    }                                     \
  } while (0)

// After a call, so that it is no tail call.
#define RETURN_HERE() __asm__ volatile("")
