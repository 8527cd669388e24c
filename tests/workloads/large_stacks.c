// large-stacks SECONDS [thread|forked|real-time|polling|hopping]
// `forked` runs in the child of a second thread. `polling` only spins, as a real-time thread.
// `hopping` is moved from one CPU to the next all the time, and makes shorter calls.
// Stacks that the kernel's copy does not reach the root of. Each shape has a seventh of the time,
// half under `left` and half under `right`, which take turns every few hundred microseconds. Each
// leaf is named for its caller, so that outer frames from another moment show.
// It prints how much its resident memory grew, from the second round on, as "grew_kb KB".
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "workload.h"

#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static void (*leaf)(void);
static uint64_t iterations;
static int is_real_time;
static int calls_per_unit = 8;

FRAME static void left_leaf(void) {
  spin(iterations);
  STAY();
}

FRAME static void right_leaf(void) {
  spin(iterations);
  STAY();
}

FRAME static void barely_used(void) {
  char line[20000];
  line[0] = 0;
  leaf();
  KEEP(line);
}

FRAME static void filled(void) {
  char block[48 << 10];
  memset(block, 'x', sizeof block);
  KEEP(block);
  leaf();
  KEEP(block);
}

FRAME static void huge(void) {
  char frame[1 << 20];
  frame[0] = 0;
  leaf();
  KEEP(frame);
}

FRAME static void allocated(size_t bytes) {
  char* room = alloca(bytes);
  room[0] = 0;
  leaf();
  KEEP(room);
}

FRAME static void recurse(int depth) {
  depth > 0 ? recurse(depth - 1) : leaf();
  STAY();
}

FRAME static void on_signal(int number) {
  leaf();
  KEEP(number);
}

FRAME static void signalled(void) {
  raise(SIGUSR1);
  STAY();
}

FRAME static void fiber(void) {
  leaf();
  STAY();
}

FRAME static void in_fiber(void) {
  static char stack[64 << 10];
  static ucontext_t outside, inside;
  getcontext(&inside);
  inside.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  inside.uc_link = &outside;
  makecontext(&inside, fiber, 0);
  swapcontext(&outside, &inside);
}

INLINED void run_shape(int shape) {
  if (shape == 0) barely_used();
  if (shape == 1) filled();
  if (shape == 2) huge();
  if (shape == 3) allocated(100000);
  if (shape == 4) recurse(5000);
  if (shape == 5) signalled();
  if (shape == 6) in_fiber();
  STAY();
}

FRAME static void left(int shape) {
  leaf = left_leaf;
  run_shape(shape);
}

FRAME static void right(int shape) {
  leaf = right_leaf;
  run_shape(shape);
}

static long resident_kb(void) {
  long pages = 0;
  FILE* file = fopen("/proc/self/statm", "r");
  if (file == NULL || fscanf(file, "%*d %ld", &pages) != 1) abort();
  fclose(file);
  return pages * (sysconf(_SC_PAGESIZE) / 1024);
}

FRAME static void* run_rounds(void* end_s) {
  const stack_t alternate = {.ss_sp = malloc(64 << 10), .ss_size = 64 << 10};
  sigaltstack(&alternate, NULL);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
  long first_kb = 0;
  for (int round = 0; now_s() < *(double*)end_s; ++round) {
    for (int shape = 0; shape < 7; ++shape) {
      iterations = round == 0 ? 1 : next_unit() / calls_per_unit;
      left(shape);
      right(shape);
    }
    if (round == 0) first_kb = resident_kb();
    if (is_real_time) usleep(2000);
  }
  printf("grew_kb %ld\n", resident_kb() - first_kb);
  return NULL;
}

static void* fork_for_rounds(void* end_s) {
  if (fork() == 0) {
    run_rounds(end_s);
    exit(0);
  }
  wait(NULL);
  return NULL;
}

static void* move_main_thread(void* unused) {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  for (int cpu = 0;; cpu = (cpu + 1) % CPU_SETSIZE) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    cpu_set_t next;
    CPU_ZERO(&next);
    CPU_SET(cpu, &next);
    sched_setaffinity(getpid(), sizeof next, &next);
    usleep(100);
  }
  return unused;
}

int main(int argc, char** argv) {
  double end_s = deadline_s(argc, argv);
  const char* way = argc > 2 ? argv[2] : "";
  const int polls = strcmp(way, "polling") == 0;
  const int forks = strcmp(way, "forked") == 0;
  is_real_time = polls || strcmp(way, "real-time") == 0;
  const struct sched_param urgent = {.sched_priority = 10};
  if (is_real_time && sched_setscheduler(0, SCHED_FIFO, &urgent) != 0) return 1;
  pthread_t thread;
  if (strcmp(way, "hopping") == 0) {
    calls_per_unit = 80;
    setpriority(PRIO_PROCESS, 0, -15);  // So that it runs as soon as it arrives.
    pthread_create(&thread, NULL, move_main_thread, NULL);
  }
  if (polls) {
    while (now_s() < end_s) spin(10000);
  } else if (!forks && strcmp(way, "thread") != 0) {
    run_rounds(&end_s);
  } else if (pthread_create(&thread, NULL, forks ? fork_for_rounds : run_rounds, &end_s) == 0) {
    pthread_join(thread, NULL);
  }
  return 0;
}
