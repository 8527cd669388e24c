#include <cstring>

#include "agent/probes/dhrystone/units.h"

namespace flame::agent::probes::dhrystone {

[[gnu::tls_model("local-exec")]] constinit thread_local Globals globals{};

// These have external linkage, so that the compiler cannot specialize them for their one caller.

void reset() {
  globals.c1 = 'A';
  globals.flag = 0;
}

void raise_flag() {
  globals.flag |= static_cast<int>(globals.c1 == 'A');
  globals.c2 = 'B';
}

void adjust(int* x) {
  int t = *x + 10;
  // The workload repeats this until it has happened, which it does at once.
  for (Grade pending = kOne; pending != kZero;) {
    if (globals.c1 == 'A') {
      *x = --t - globals.g;
      pending = kZero;
    }
  }
}

void fetch_link(Record** link) {
  if (globals.p != nullptr) *link = globals.p->link;
  add(10, globals.g, &globals.p->number);
}

void update_records(Record* record) {
  Record* next = record->link;
  *next = *globals.p;
  record->number = 5;
  next->number = record->number;
  next->link = record->link;
  fetch_link(&next->link);
  if (next->tag == kZero) {
    next->number = 6;
    map_grade(record->grade, &next->grade);
    next->link = globals.p->link;
    add(next->number, 10, &next->number);
  } else {
    *record = *record->link;
  }
}

Locals run_loops(int loops, Record& p, Record& q) {
  q = {};
  p = {&q, kZero, kTwo, 40, "DHRYSTONE PROGRAM, SOME STRING"};
  std::memset(&globals, 0, sizeof globals);
  globals.p = &p;
  globals.q = &q;
  globals.w[8][7] = 10;
  int a = 0;
  int b = 0;
  int c = 0;
  Grade e = kZero;
  alignas(8) Text s1 = "DHRYSTONE PROGRAM, 1'ST STRING";
  alignas(8) Text s2 = "";

  for (int loop = 1; loop <= loops; ++loop) {
    reset();
    raise_flag();
    a = 2;
    b = 3;
    std::strcpy(s2, "DHRYSTONE PROGRAM, 2'ND STRING");
    e = kOne;
    globals.flag = static_cast<int>(compare_strings(s1, s2) == 0);
    for (; a < b; ++a) {
      c = 5 * a - b;
      add(a, b, &c);
    }
    update_arrays(globals.v, globals.w, a, c);
    update_records(globals.p);
    for (char letter = 'A'; letter <= globals.c2; ++letter) {
      if (e == compare_chars(letter, 'C')) {
        map_grade(kZero, &e);
        std::strcpy(s2, "DHRYSTONE PROGRAM, 3'RD STRING");
        b = loop;
        globals.g = loop;
      }
    }
    b *= a;
    a = b / c;
    b = 7 * (b - c) - a;
    adjust(&a);
  }

  Locals locals{a, b, c, e};
  std::strcpy(locals.s1, s1);
  std::strcpy(locals.s2, s2);
  return locals;
}

}  // namespace flame::agent::probes::dhrystone
