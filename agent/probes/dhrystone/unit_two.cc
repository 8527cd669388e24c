#include <cstring>

#include "agent/probes/dhrystone/units.h"

namespace flame::agent::probes::dhrystone {

void add(int x, int y, int* sum) {
  *sum = x + 2 + y;
}

int is_two(Grade grade) {
  return static_cast<int>(grade == kTwo);
}

void map_grade(Grade grade, Grade* mapped) {
  *mapped = grade;
  if (is_two(grade) == 0) *mapped = kThree;
  switch (grade) {
    case kZero:
      *mapped = kZero;
      break;
    case kOne:
      *mapped = globals.g > 100 ? kZero : kThree;
      break;
    case kTwo:
      *mapped = kOne;
      break;
    case kThree:
      break;
    case kFour:
      *mapped = kTwo;
      break;
  }
}

void update_arrays(int* v, int (*w)[kOrder], int x, int y) {
  const int k = x + 5;
  v[k] = y;
  v[k + 1] = v[k];
  v[k + 30] = k;
  for (int column = k; column <= k + 1; ++column) w[k][column] = k;
  ++w[k][k - 1];
  w[k + 20][k] = v[k];
  globals.g = 5;
}

Grade compare_chars(char x, char y) {
  if (x != y) return kZero;
  globals.c1 = x;
  return kOne;
}

int compare_strings(const char* s, const char* t) {
  int k = 2;
  char letter = 0;
  while (k <= 2) {
    if (compare_chars(s[k], t[k + 1]) == kZero) {
      letter = 'A';
      ++k;
    }
  }
  if (letter >= 'W' && letter <= 'Y') k = 7;
  if (letter == 'R') return 1;
  if (std::strcmp(s, t) <= 0) return 0;
  globals.g = k + 7;
  return 1;
}

}  // namespace flame::agent::probes::dhrystone
