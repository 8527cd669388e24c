// Does a fixed amount of work on request, and says how long it took. See bench/emulated/job.py.
// With an argument, it works in a second thread, whose stack has no unmapped page above it.

#include <poll.h>
#include <pthread.h>
#include <stdio.h>

#include "workload.h"

enum { kKeys = 64, kLeafIterations = 1500 };

FRAME static int compare_keys(const void* a, const void* b) {
  spin(8);
  return *(const int*)a - *(const int*)b;
}

FRAME static void sort_keys(unsigned choice) {
  int keys[kKeys];
  for (unsigned i = 0; i < kKeys; ++i) keys[i] = (int)((i + 1) * (choice | 1) % 1009);
  qsort(keys, kKeys, sizeof *keys, compare_keys);
}

FRAME static void format_reply(unsigned choice) {
  char reply[200];
  for (int i = 0; i < 20; ++i) snprintf(reply, sizeof reply, "%u %s %f", choice, "ok", i * 0.1);
}

// NOLINTNEXTLINE(misc-no-recursion)
FRAME static void descend(unsigned depth) {
  depth == 0 ? spin(kLeafIterations) : descend(depth - 1);
  STAY();
}

FRAME static void handle_request(unsigned choice) {
  if (choice % 4 == 0) sort_keys(choice);
  if (choice % 4 == 1) format_reply(choice);
  if (choice % 4 >= 2) descend(choice / 4 % 12);
  STAY();
}

static void* serve(void* unused) {
  struct pollfd input = {.fd = 0, .events = POLLIN};
  char line[32];
  setvbuf(stdin, NULL, _IONBF, 0);
  while (fgets(line, sizeof line, stdin)) {
    const long wanted = atol(line);
    const double start_s = now_s();
    long rounds = 0;
    srand48(1);
    do {
      for (int request = 0; request < 32; ++request) handle_request(lrand48());
      ++rounds;
    } while (poll(&input, 1, 0) == 0 && rounds != wanted);
    printf("%ld %.0f\n", rounds, (now_s() - start_s) * 1e9);
    fflush(stdout);
    if (wanted == 0 && !fgets(line, sizeof line, stdin)) break;
  }
  return unused;
}

int main(int argc, char** argv) {
  (void)argv;
  pthread_t thread;
  if (argc == 1) return serve(NULL) != NULL;
  return pthread_create(&thread, NULL, serve, NULL) || pthread_join(thread, NULL);
}
