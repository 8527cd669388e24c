// Stacks that calls alone do not make: a signal handler's, a fiber's and a thread's.
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>

#include "shapes.h"

static volatile long total;

static APART long leaf(long value) {
  return opaque(value + 1);
}

static APART void work(void) {
  char buffer[100];
  memset(buffer, 0, opaque(sizeof buffer));
  escape(buffer);
  total += leaf(total);
}

static void on_signal(int number) {
  work();
  total += number;
}

static void on_signal_with_info(int number, siginfo_t* info, void* context) {
  escape(context);
  work();
  total += number + info->si_code;
}

static APART void take_signals(void) {
  signal(SIGUSR1, on_signal);
  raise(SIGUSR1);
  const struct sigaction action = {.sa_sigaction = on_signal_with_info, .sa_flags = SA_SIGINFO};
  sigaction(SIGUSR2, &action, NULL);
  raise(SIGUSR2);
  work();
}

#ifdef __GLIBC__  // musl has no makecontext.
static ucontext_t scheduler, fiber;

static APART void yield(void) {
  swapcontext(&fiber, &scheduler);
  work();
}

static void fiber_main(void) {
  work();
  yield();
  total += leaf(2);
}

static APART void run_fiber(void) {
  static char stack[64 << 10];
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  fiber.uc_link = &scheduler;
  makecontext(&fiber, fiber_main, 0);
  swapcontext(&scheduler, &fiber);
  work();
  swapcontext(&scheduler, &fiber);
  work();
}
#endif

static void* thread_main(void* argument) {
  work();
  return argument;
}

static APART void run_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, thread_main, NULL);
  pthread_join(thread, NULL);
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  if (argv[1][0] == 's') take_signals();
  if (argv[1][0] == 't') run_thread();
#ifdef __GLIBC__
  if (argv[1][0] == 'f') run_fiber();
#endif
  return 0;
}
