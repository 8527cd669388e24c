// What the test programs share. Their loops are short, since every instruction is single-stepped.
#pragma once

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noinline, noclone))
#endif

// A value that the compiler cannot see through, even with LTO.
static inline __attribute__((always_inline)) long opaque(long value) {
  __asm__ volatile("" : "+r"(value));
  return value;
}

// Makes the compiler keep an object in memory.
static inline __attribute__((always_inline)) void escape(const void* object) {
  __asm__ volatile("" : : "r"(object) : "memory");
}

long library_fold(long (*step)(long), long count);
long library_forward(long value);
long run_vectors(long count);
