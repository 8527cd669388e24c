// One thread, and a call path for each thing that troubles an unwinder. The percentages are in
// run_round.

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>

#include "workload.h"

enum { kDepth = 200, kFrameBytes = 20 * 1024, kKeys = 16, kSlowComparisons = 8 };

typedef void Work(uint64_t iterations);

static volatile uint64_t callback_iterations;
static int comparisons;

#ifdef PLUGIN_IS_LINKED
Work plugin_entry;

static Work* load_plugin(void) {
  return plugin_entry;
}
#else
static Work* load_plugin(void) {
  void* library = dlopen("libplugin.so", RTLD_NOW);
  if (library == NULL) {
    fprintf(stderr, "%s\n", dlerror());
    exit(1);
  }
  return (Work*)dlsym(library, "plugin_entry");
}
#endif

FRAME static void call_plugin(Work* entry, uint64_t iterations) {
  entry(iterations);
  STAY();
}

// Any sort of 16 keys compares at least 15 times, so the work is the same with every libc.
FRAME static int compare_keys(const void* left, const void* right) {
  if (comparisons++ < kSlowComparisons) spin(callback_iterations);
  return *(const int*)left - *(const int*)right;
}

FRAME static void sort_keys(uint64_t iterations) {
  int keys[kKeys];
  for (int i = 0; i < kKeys; ++i) keys[i] = i * 7 % kKeys;
  comparisons = 0;
  callback_iterations = iterations / kSlowComparisons;
  qsort(keys, kKeys, sizeof keys[0], compare_keys);
}

INLINED void inlined_inner(uint64_t iterations) {
  spin(iterations);
  STAY();
}

INLINED void inlined_outer(uint64_t iterations) {
  inlined_inner(iterations);
  STAY();
}

FRAME static void call_inlined(uint64_t iterations) {
  inlined_outer(iterations);
  STAY();
}

FRAME static void recurse(int depth, uint64_t iterations) {
  if (depth > 1) {
    recurse(depth - 1, iterations);
  } else {
    spin(iterations);
  }
  STAY();
}

FRAME static void big_frame(uint64_t iterations) {
  // Every page is touched, since the kernel's copy of a stack stops at an absent one.
  volatile char buffer[kFrameBytes];
  for (int i = 0; i < kFrameBytes; i += 512) buffer[i] = 1;
  spin(iterations);
  (void)buffer[0];
}

FRAME static void on_signal(int number) {
  (void)number;
  spin(callback_iterations);
  STAY();
}

FRAME static void send_signal(uint64_t iterations) {
  callback_iterations = iterations;
  raise(SIGUSR1);
  STAY();
}

FRAME static void run_round(Work* plugin, uint64_t unit) {
  call_plugin(plugin, 5 * unit);  // 25%
  call_inlined(4 * unit);         // 20%
  sort_keys(3 * unit);            // 15%
  recurse(kDepth, 2 * unit);      // 10%
  big_frame(4 * unit);            // 20%
  send_signal(2 * unit);          // 10%
  STAY();
}

int main(int argc, char** argv) {
  const double end_s = deadline_s(argc, argv);
  Work* plugin = load_plugin();
  signal(SIGUSR1, on_signal);
  while (now_s() < end_s) run_round(plugin, next_unit());
  return 0;
}
