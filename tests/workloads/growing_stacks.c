// growing-stacks SECONDS [descend|wake|start|large]
// A thread works on a shallow stack with resident memory above it, so that the agent asks the
// kernel for less. After that time, 24 KB of stack are in use for a moment: the thread descends
// further than ever before, or wakes the first thread, which has been that deep, or starts another.
// With `large`, the only thread spends a tenth of the time under a frame of 48 KB.

#include <pthread.h>
#include <semaphore.h>
#include <string.h>

#include "workload.h"

enum { kStackBytes = 256 << 10, kAboveBytes = 64 << 10, kFrameBytes = 1000, kFrames = 24 };

static sem_t wake, done;
static double shallow_s, deep_s;
static const char* way = "";

FRAME static void work_for(double seconds) {
  for (const double end_s = now_s() + seconds; now_s() < end_s;) spin(2000);
  STAY();
}

FRAME static void at_depth(void) {
  work_for(deep_s);
  STAY();
}

// NOLINTNEXTLINE(misc-no-recursion)
FRAME static void descend(int depth) {
  volatile char frame[kFrameBytes];
  frame[0] = 0;
  depth > 0 ? descend(depth - 1) : at_depth();
  frame[1] = frame[0];
}

FRAME static void* go_deep(void* unused) {
  descend(kFrames);
  STAY();
  return unused;
}

static void wake_first_thread(void) {
  sem_post(&wake);
  sem_wait(&done);
}

FRAME static void* work(void* unused) {
  wake_first_thread();  // So that the next time takes no page fault.
  const int descends = strcmp(way, "descend") == 0, wakes = strcmp(way, "wake") == 0;
  work_for(shallow_s);
  deep_s = 0.1;
  pthread_t thread;
  if (descends) {
    go_deep(NULL);
  } else if (wakes) {
    wake_first_thread();
  } else if (pthread_create(&thread, NULL, go_deep, NULL) == 0) {
    pthread_join(thread, NULL);
  }
  exit(0);
  return unused;
}

FRAME static void under_large_frame(void) {
  volatile char frame[48000];
  frame[0] = 0;
  work_for(0.002);
  frame[1] = frame[0];
}

int main(int argc, char** argv) {
  shallow_s = deadline_s(argc, argv) - now_s();
  if (argc > 2) way = argv[2];
  if (strcmp(way, "large") == 0) {
    for (const double end_s = deadline_s(argc, argv); now_s() < end_s; work_for(0.018))
      under_large_frame();
    return 0;
  }
  static char memory[kStackBytes + kAboveBytes] __attribute__((aligned(1 << 16)));
  memset(memory + kStackBytes, 1, kAboveBytes);
  sem_init(&wake, 0, 0);
  sem_init(&done, 0, 0);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, memory, kStackBytes);
  pthread_t thread;
  if (pthread_create(&thread, &attributes, work, NULL) != 0) return 1;
  while (sem_wait(&wake) == 0) {
    go_deep(NULL);
    sem_post(&done);
  }
}
