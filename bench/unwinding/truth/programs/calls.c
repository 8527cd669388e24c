// One function for each shape of frame and of call that compilers emit for C.
#include <alloca.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shapes.h"

static volatile long total;
static jmp_buf recovery;

// Never called. --gc-sections drops it, and leaves an entry in .debug_frame that is long enough to
// cover the live code of a PIE.
// On Arm, the address of a canary would be a constant that is out of reach.
__attribute__((no_stack_protector)) long dropped(long value) {
  char frame[400];
  escape(frame);
  __asm__ volatile(".rept 12000\n nop\n .endr");
  return library_forward(value) + value;
}

APART long leaf(long value) {
  return opaque(value * 5 + 1);
}

APART long leaf_with_frame(long value) {
  volatile long slots[12];
  for (int i = 0; i < 3; ++i) slots[i] = value + i;
  return slots[value & 1];
}

APART long keeps_registers(long a, long b, long c) {
  const long d = leaf(a), e = leaf(b), f = leaf_with_frame(c), g = leaf(d ^ e), h = leaf(f);
  return leaf(a + h) * a + b * c + d * e + f * g + h;
}

APART double keeps_floats(double a, double b) {
  const double c = a * (double)leaf((long)b);
  const double d = b / (double)(leaf((long)a) | 1);
  return (double)leaf((long)c) * a + b * c + d;
}

APART long shrink_wrapped(long value) {
  if (value < 2) return value;
  const long first = leaf(value);
  if (first == 16) return 0;
  return first + leaf_with_frame(first) + value;
}

APART long tail_direct(long value) {
  return keeps_registers(value, value + 1, 3);
}

APART long tail_after_frame(long value) {
  const long first = leaf(value);
  if (first & 1) return leaf_with_frame(first + value);
  return shrink_wrapped(first - value);
}

long (*volatile handlers[])(long) = {leaf, leaf_with_frame, tail_after_frame, library_forward};

APART long tail_indirect(long value) {
  return handlers[value & 3](value);
}

APART long tail_indirect_after_frame(long value) {
  const long which = leaf(value);
  return handlers[which & 3](which + value);
}

APART long switch_in_leaf(long which, long value) {
  switch (which) {
    case 0:
      return value + 3;
    case 1:
      return value * 7;
    case 2:
      return value ^ 0x55;
    case 3:
      return value << 3;
    case 4:
      return opaque(value) - 9;
    case 5:
      return ~value;
    default:
      return 0;
  }
}

APART long switch_in_frame(long which) {
  long value = leaf(which);
  switch (which) {
    case 0:
      value += leaf(value);
      break;
    case 1:
      value -= leaf_with_frame(value);
      break;
    case 2:
      return shrink_wrapped(value);
    case 3:
      value ^= switch_in_leaf(which, value);
      break;
    case 4:
      return value;
    case 5:
      value *= tail_indirect(value);
      break;
    default:
      value = 0;
  }
  return value + which;
}

// Dispatches as an interpreter does.
APART long threaded(const unsigned char* code) {
  static const void* const labels[] = {&&add, &&call, &&stop};
  long value = 0;
  goto* labels[*code++];
add:
  value += 3;
  goto* labels[*code++];
call:
  value = leaf(value);
  goto* labels[*code++];
stop:
  return value;
}

APART long recursive(long depth) {
  if (depth == 0) return leaf(depth);
  return opaque(recursive(depth - 1)) + depth;
}

APART long pong(long depth);
APART long ping(long depth) {
  return depth == 0 ? 1 : opaque(pong(depth - 1)) + 1;
}
APART long pong(long depth) {
  return depth == 0 ? 2 : ping(leaf(depth) & 1);
}

APART long variadic(int count, ...) {
  va_list arguments;
  va_start(arguments, count);
  long sum = 0;
  while (count-- > 0) sum += leaf(va_arg(arguments, long));
  va_end(arguments);
  return sum;
}

struct Record {
  long fields[7];
};

APART long takes_record(long first, struct Record record) {
  escape(&record);
  return leaf(record.fields[first & 3]) + first;
}

APART long takes_many(long a, long b, long c, long d, long e, long f, long g, long h, long i,
                      long j) {
  return leaf(a + b + c + d + e) + f * g + h * i + j;
}

APART long passes_on_stack(long value) {
  const struct Record record = {{value, 2, opaque(3), 4, 5, 6, 7}};
  const long v = takes_record(value, record);
  return takes_many(v, v + 1, v + 2, v + 3, v + 4, v + 5, v + 6, v + 7, v + 8, v + 9) +
         variadic(2, value, v);
}

APART long uses_alloca(long bytes) {
  long sum = 0;
  for (long i = opaque(2); i > 0; --i) {
    char* block = alloca(bytes + i);
    escape(block);
    sum += leaf(bytes);
  }
  return sum;
}

APART long uses_array(long count) {
  long sum = leaf(count);
  if (sum & 1) {
    long values[count];
    escape(values);
    sum += leaf_with_frame(count);
  }
  return sum + leaf(sum);
}

APART long large_frame(long value) {
  char buffer[5000];
  escape(buffer);
  return leaf(value) + 1;
}

APART long huge_frame(long value) {
  char buffer[70000];
  escape(buffer);
  return leaf(value) + value;
}

APART long large_leaf(long value) {
  char buffer[4500];
  escape(buffer);
  return opaque(value);
}

APART long aligned_frame(long value) {
  _Alignas(128) char buffer[200];
  escape(buffer);
  return leaf(value) + value;
}

APART long aligned_with_array(long count) {
  _Alignas(64) char buffer[64];
  char more[count];
  escape(buffer);
  escape(more);
  return leaf(count) + count;
}

__attribute__((cold)) APART long complain(long value) {
  return total += value;
}

APART long has_cold_part(long value) {
  long sum = leaf(value);
  if (__builtin_expect(value == 3, 0)) {
    sum += complain(sum);
    sum *= complain(value);
  }
  return sum + leaf(sum);
}

// The same statements in each, for the machine outliner to take out.
#define LOOK_ALIKE(name, constant)                         \
  APART long name(long a, long b, long c) {                \
    const long d = leaf((a * 3 + b) ^ (c >> 2) ^ (a | b)); \
    total = total * 9 + (d ^ a) + (b & c);                 \
    const long e = leaf_with_frame(d + constant);          \
    total = total * 9 + (e ^ a) + (b & c);                 \
    return (leaf(e ^ constant) + a) * (b + d) - (c ^ e);   \
  }
LOOK_ALIKE(first_alike, 11)
LOOK_ALIKE(second_alike, 22)
LOOK_ALIKE(third_alike, 33)

APART long divides(long value) {
  return (long)(((long long)value << 33) / opaque(7)) + value % opaque(5);
}

static int compare(const void* left, const void* right) {
  return (int)(leaf(*(const long*)left) - *(const long*)right * 5 - 1);
}

APART long uses_libc(long value) {
  long* numbers = malloc(opaque(300));
  memset(numbers, 0, opaque(300));
  numbers[0] = value;
  numbers[1] = -value;
  qsort(numbers, 3, sizeof *numbers, compare);
  char text[200];
  memcpy(text, numbers, opaque(150));
  escape(text);
  snprintf(text, sizeof text, "%ld%s", value, (const char*)opaque((long)"!"));
  free(numbers);
  return strtol(text, NULL, 10);
}

__attribute__((noreturn)) APART void give_up(long value) {
  total += leaf(value);
  longjmp(recovery, 1);
}

APART long may_give_up(long value) {
  if (leaf(value) > 10) give_up(value);
  return value;
}

APART long recovers(long value) {
  if (setjmp(recovery) != 0) return leaf(total);
  return may_give_up(0) + may_give_up(value) + 1;
}

static void at_exit(void) {
  total += leaf(total) + 1;
}

// Its last instruction is a call, so the return address lies in the next function.
__attribute__((noreturn)) APART void finish(long value) {
  total += leaf(value);
  exit(0);
}

APART long run_all(long one) {
  long sum = tail_direct(one) + (long)keeps_floats((double)one, (double)opaque(2));
  for (long i = one - 1; i < 6 * one; ++i) sum += switch_in_frame(i) + switch_in_leaf(i, sum);
  for (long i = one; i < 5 * one; ++i) {
    sum += shrink_wrapped(i) + tail_indirect(i) + tail_indirect_after_frame(i) + has_cold_part(i);
  }
  sum += threaded((const unsigned char*)opaque((long)"\0\1\0\2"));
  sum += recursive(3 * one) + ping(3 * one) + passes_on_stack(one);
  sum += uses_alloca(40 * one) + uses_array(6 * one) + aligned_with_array(24 * one);
  sum += large_frame(one) + huge_frame(one) + large_leaf(one) + aligned_frame(one);
  sum += first_alike(one, sum, 3) + second_alike(sum, one, 4) + third_alike(one, 5, sum);
  sum += divides(9 * one) + library_fold(tail_after_frame, 2 * one) + run_vectors(20 * one);
  return sum + uses_libc(42 * one) + recovers(7 * one);
}

int main(void) {
  atexit(at_exit);
  const long sum = run_all(opaque(1));
  // Clang for Arm would not save the return address of a main that cannot return.
  if (opaque(1)) finish(sum);
  return 1;
}
