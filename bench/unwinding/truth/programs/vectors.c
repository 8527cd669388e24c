// Vectors that are spilled around calls and in leaves. With RVV and SVE, the size of such a frame
// depends on the core.
#include <alloca.h>

#include "shapes.h"

#if defined(__riscv_vector)
#include <riscv_vector.h>
typedef vint32m2_t Vector;
#define LOAD(from) __riscv_vle32_v_i32m2(from, 8)
#define STORE(to, value) __riscv_vse32_v_i32m2(to, value, 8)
#define ADD(left, right) __riscv_vadd_vv_i32m2(left, right, 8)
#elif defined(__ARM_FEATURE_SVE)
#include <arm_sve.h>
typedef svint32_t Vector;
#define LOAD(from) svld1_s32(svptrue_b32(), from)
#define STORE(to, value) svst1_s32(svptrue_b32(), to, value)
#define ADD(left, right) svadd_s32_x(svptrue_b32(), left, right)
#else
#if defined(__AVX2__)
typedef int Vector __attribute__((vector_size(32)));
#else
typedef int Vector __attribute__((vector_size(16)));
#endif
#define LOAD(from) (*(const Vector*)(from))
#define STORE(to, value) (*(Vector*)(to) = (value))
#define ADD(left, right) ((left) + (right))
#endif

static _Alignas(64) int numbers[192];

static APART long scalar(long value) {
  escape(numbers);
  return opaque(value + 1);
}

// Through a pointer, so that the compiler cannot know which registers it spares.
static long (*volatile unknown)(long) = scalar;

static APART long spills_around_call(long value) {
  const Vector first = LOAD(numbers), second = LOAD(numbers + 16), third = LOAD(numbers + 32);
  value = unknown(value);
  STORE(numbers, ADD(ADD(first, third), LOAD(numbers + 48)));
  value = unknown(value);
  STORE(numbers + 16, ADD(first, second));
  return value;
}

static APART long spills_in_leaf(long value) {
  Vector first = LOAD(numbers), second = LOAD(numbers + 16);
  escape(&first);
  escape(&second);
  STORE(numbers, ADD(first, second));
  return value;
}

static APART long spills_in_large_frame(long value) {
  char buffer[3000];
  const Vector kept = LOAD(numbers);
  escape(buffer);
  value = spills_around_call(unknown(value));
  STORE(numbers, ADD(kept, LOAD(numbers + 16)));
  return value;
}

static APART long spills_beside_alloca(long value) {
  const Vector kept = LOAD(numbers);
  escape(alloca(value));
  value = unknown(value);
  STORE(numbers, ADD(kept, LOAD(numbers + 16)));
  return value;
}

// SVE's convention for such a function has it save vector registers for its caller.
static APART Vector takes_vectors(Vector left, Vector right) {
  unknown(0);
  return ADD(left, right);
}

static APART long sums(const int* values, long count) {
  int sum = 0;
  for (long i = 0; i < count; ++i) sum += values[i] * values[i + 1];
  return sum;
}

APART long run_vectors(long count) {
  STORE(numbers, takes_vectors(LOAD(numbers), LOAD(numbers + 16)));
  return spills_in_leaf(count) + spills_in_large_frame(count) + spills_beside_alloca(count) +
         sums(numbers, count);
}
