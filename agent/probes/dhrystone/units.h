#pragma once

// The Dhrystone 2.1 workload. Its rules ask for two units, compiled apart and without inlining,
// which is also why the arrays are plain ones.

namespace flame::agent::probes::dhrystone {

enum Grade { kZero, kOne, kTwo, kThree, kFour };
using Text = char[31];
inline constexpr int kOrder = 50;

struct Record {
  Record* link;
  Grade tag;
  Grade grade;
  int number;
  Text text;
};

struct Globals {
  Record* p;
  Record* q;
  int g;
  int flag;
  char c1;
  char c2;
  int v[kOrder];
  int w[kOrder][kOrder];
};
// At a fixed offset from the thread pointer, this costs what a plain global does.
[[gnu::tls_model("local-exec")]] extern constinit thread_local Globals globals;

// The loop's variables, as it leaves them.
struct Locals {
  int a;
  int b;
  int c;
  Grade e;
  Text s1;
  Text s2;
};

// Unit one. Starts this thread's globals afresh, with `p` and `q` as their records.
Locals run_loops(int loops, Record& p, Record& q);

// Unit two.
void add(int x, int y, int* sum);
void map_grade(Grade grade, Grade* mapped);
void update_arrays(int* v, int (*w)[kOrder], int x, int y);
Grade compare_chars(char x, char y);
int compare_strings(const char* s, const char* t);
int is_two(Grade grade);

}  // namespace flame::agent::probes::dhrystone
