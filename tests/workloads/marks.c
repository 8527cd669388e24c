// marks family|flood|vandal|watch
// Uses flame_span.h in awkward ways. Each mode says below what it marks.
#define _GNU_SOURCE
#include <flame_span.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static void mark(const char* name, int times) {
  for (; times > 0; --times) {
    FLAME_SPAN(name);
    spin(20);
  }
}

static void on_signal(int number) {
  (void)number;
  mark("signal", 1);
}

FRAME static void* in_thread(void* unused) {
  for (int i = 0; i < 25; ++i) {
    FLAME_SPAN("thread");
    raise(SIGUSR1);
    spin((uint64_t)(iterations_per_s() / 500));
  }
  return unused;
}

FRAME static void in_no_span(void) {
  spin((uint64_t)(iterations_per_s() / 10));
  STAY();
}

// 100 each of "thread" and "signal", from four threads that race to be first; 10 of "parent"; 100
// of "child" from 20 children that end at once; and 10 of "after exec".
static int family(char* program) {
  pthread_t threads[4];
  signal(SIGUSR1, on_signal);
  for (int i = 0; i < 4; ++i) pthread_create(&threads[i], NULL, in_thread, NULL);
  in_no_span();
  for (int i = 0; i < 4; ++i) pthread_join(threads[i], NULL);
  for (int i = 0; i < 20; ++i) {
    if (fork() == 0) {
      mark("child", 5);
      _exit(0);
    }
    int status = 1;
    if (wait(&status) < 0 || status != 0) return 1;
  }
  mark("parent", 10);
  return execl(program, program, "again", NULL);
}

// For a second, "tick" as fast as it can, of which 20 last 2 ms.
static int flood(void) {
  long count = 0;
  for (int round = 0; round < 20; ++round, ++count) {
    for (const double end_s = now_s() + 0.048; now_s() < end_s; count += 100) mark("tick", 100);
    FLAME_SPAN("tick");
    for (const double end_s = now_s() + 0.002; now_s() < end_s;) continue;
  }
  printf("ticks %ld\n", count);
  return 0;
}

// 10 of "honest". Then it claims a span for its parent, tries to shrink the memory under the agent,
// and fills it with noise.
static int vandal(void) {
  mark("honest", 10);
  struct flame_span_memory_* memory = flame_span_module_1_.process->memory;
  struct flame_span_ring_* ring = &memory->rings[1];
  const uint32_t position = ring->head;
  const uint64_t now = flame_span_ticks_();
  const struct flame_span_slot_ forged = {2 * position + 2, (uint32_t)getppid(), now - 1, now,
                                          "forged"};
  ring->slots[position] = forged;
  __atomic_store_n(&ring->head, position + 1, __ATOMIC_RELEASE);
  usleep(1500000);
  if (ftruncate((int)flame_span_module_1_.descriptor - 1, 0) == 0) return 1;
  for (const double end_s = now_s() + 0.3; now_s() < end_s;) {
    for (size_t i = 0; i < sizeof *memory / sizeof(long); ++i) ((long*)memory)[i] = mrand48();
  }
  return 0;
}

// "watch" every 2 ms for ever, and now and then a child that marks "child". It prints whether they
// are recorded whenever that changes.
static int watch(void) {
  for (int was = -1, turn = 1;; ++turn) {
    const flame_span span = flame_span_begin("watch");
    usleep(2000);
    flame_span_end(span);
    if (was != (span.start_ != 0)) {
      was = span.start_ != 0;
      printf("%s\n", was ? "recorded" : "idle");
      fflush(stdout);
    }
    if (turn % 50 != 0) continue;
    if (fork() == 0) {
      mark("child", 1);
      _exit(0);
    }
    wait(NULL);
  }
  return 0;
}

int main(int argc, char** argv) {
  const char* mode = argc == 2 ? argv[1] : "";
  if (strcmp(mode, "family") == 0) return family(argv[0]);
  if (strcmp(mode, "flood") == 0) return flood();
  if (strcmp(mode, "vandal") == 0) return vandal();
  if (strcmp(mode, "watch") == 0) return watch();
  if (strcmp(mode, "again") != 0) return 2;
  mark("after exec", 10);
  return 0;
}
