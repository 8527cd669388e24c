// Allocates in the places where a preloaded library could go wrong. It fails if it sees any harm.
//
//   heap-paths PLUGIN    each path keeps the bytes that it states, and frees as many again
//   heap-paths storm S   for S seconds, threads pass checked blocks around, and the first forks

#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <ucontext.h>
#endif

#include "workload.h"

static void* used(void* block) {
  __asm__ volatile("" : "+r"(block) : : "memory");
  assert(block != NULL);
  return block;
}

#define PATH(name, allocation)   \
  FRAME static void name(void) { \
    used(allocation);            \
    free(used(allocation));      \
    STAY();                      \
  }

INLINED void* aligned_block(size_t bytes) {
  void* block = NULL;
  return posix_memalign(&block, 64, bytes) == 0 ? block : NULL;
}

PATH(by_malloc, malloc(1000))
PATH(by_calloc, calloc(11, 100))
PATH(by_realloc, realloc(used(malloc(10)), 1200))
PATH(by_posix_memalign, aligned_block(1300))
PATH(by_aligned_alloc, aligned_alloc(8, 1400))
PATH(in_thread, malloc(1500))
PATH(in_child, malloc(1600))
PATH(in_handler, malloc(1700))
PATH(in_large_frame, malloc(1800))
PATH(before_exec, malloc(1900))

static void* run_thread(void* block) {
  in_thread();
  free(block);
  return NULL;
}

FRAME static void* for_another_thread(void) {
  return used(malloc(3000));
}

static void on_signal(int number) {
  (void)number;
  in_handler();
  STAY();
}

FRAME static void with_large_frame(void) {
  char buffer[100 << 10];
  used(buffer);
  in_large_frame();
  STAY();
}

#ifdef __GLIBC__
PATH(in_fiber, malloc(2000))

FRAME static void run_fiber(void) {
  static char stack[64 << 10];
  static ucontext_t home, fiber;
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  fiber.uc_link = &home;
  makecontext(&fiber, in_fiber, 0);
  swapcontext(&home, &fiber);
}
#endif

FRAME static void run_plugin(const char* path) {
  void* plugin = used(dlopen(path, RTLD_NOW));
  ((void (*)(void))used(dlsym(plugin, "in_plugin")))();
  dlclose(plugin);
}

FRAME static void run_child(void (*body)(void)) {
  const pid_t child = fork();
  if (child == 0) {
    body();
    _exit(0);
  }
  int status = 1;
  waitpid(child, &status, 0);
  assert(status == 0);
}

FRAME static void run_paths(const char* plugin) {
  errno = EDOM;
  by_malloc();
  assert(errno == EDOM);
  assert(fcntl(3, F_GETFD) < 0 && fcntl(100, F_GETFD) < 0);
  by_calloc();
  by_realloc();
  by_posix_memalign();
  by_aligned_alloc();
  pthread_t thread;
  pthread_create(&thread, NULL, run_thread, for_another_thread());
  pthread_join(thread, NULL);
  signal(SIGUSR1, on_signal);
  raise(SIGUSR1);
  with_large_frame();
#ifdef __GLIBC__
  run_fiber();
#endif
  run_plugin(plugin);
  run_plugin(plugin);
  run_child(in_child);
  STAY();
}

enum { kThreads = 3, kShelves = 4096 };
static size_t* shelves[kShelves];  // A block has its size in its first word, and in its last.
static double end_s;

FRAME static void swap_block(unsigned* seed) {
  const size_t words = 2 + (size_t)rand_r(seed) % 64;
  size_t* block = used(malloc(words * sizeof *block));
  block[0] = block[words - 1] = words;
  block = __atomic_exchange_n(&shelves[rand_r(seed) % kShelves], block, __ATOMIC_ACQ_REL);
  assert(block == NULL || block[0] == block[block[0] - 1]);
  free(block);
  STAY();
}

static void* run_storm(void* number) {
  unsigned seed = (unsigned)(uintptr_t)number;
  size_t calls = 0;
  for (; calls % 256 != 0 || now_s() < end_s; ++calls) swap_block(&seed);
  return (void*)calls;
}

FRAME static void fill_at_once(void) {
  for (int i = 0; i < 50000; ++i) used(malloc(100));
}

static void storm(double seconds) {
  fill_at_once();
  end_s = now_s() + seconds;
  pthread_t threads[kThreads];
  for (uintptr_t i = 0; i < kThreads; ++i) pthread_create(&threads[i], NULL, run_storm, (void*)i);
  for (; now_s() < end_s; usleep(100000)) run_child(in_child);
  size_t calls = 0;
  for (int i = 0; i < kThreads; ++i) {
    void* own = NULL;
    pthread_join(threads[i], &own);
    calls += (size_t)own;
  }
  for (int i = 0; i < kShelves; ++i) free(shelves[i]);
  printf("swapped %zu\n", calls * (2 + 65) * sizeof(size_t) / 2);
}

int main(int argc, char** argv) {
  if (argc == 2) {
    before_exec();
    execl(argv[0], argv[0], "again", argv[1], NULL);
  }
  if (argc != 3) return 2;
  strcmp(argv[1], "storm") == 0 ? storm(atof(argv[2])) : run_paths(argv[2]);
  puts("unharmed");
  return 0;
}
