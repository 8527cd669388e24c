// A parent (40%), children that it forks (25%), and children that go on to exec `family-child`
// (35%). Each child lives for a fraction of a second.

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

FRAME static void parent_work(uint64_t iterations) {
  spin(iterations);
  STAY();
}

FRAME static void forked_work(char** stack_top, uint64_t iterations) {
  // A fork marks every page as unused, and on some cores the kernel's copy of a stack stops at one.
  volatile char here = 0;
  for (uintptr_t at = (uintptr_t)&here; at < (uintptr_t)stack_top; at += 8)
    (void)*(volatile char*)at;
  spin(iterations);
  _exit(0);
}

FRAME static void exec_child(const char* own_path, uint64_t iterations) {
  char path[4096], argument[32];
  snprintf(path, sizeof path, "%s-child", own_path);
  snprintf(argument, sizeof argument, "%llu", (unsigned long long)iterations);
  execlp(path, path, argument, (char*)NULL);
  perror(path);
  _exit(1);
}

static void wait_for_child(void) {
  int status;
  if (wait(&status) < 0 || status != 0) exit(1);
}

int main(int argc, char** argv) {
  const double end_s = deadline_s(argc, argv);
  while (now_s() < end_s) {
    const uint64_t unit = 14 * next_unit();  // long, as a sample inside exec has no stack
    parent_work(8 * unit);
    if (fork() == 0) forked_work(argv, 5 * unit);
    wait_for_child();
    if (fork() == 0) exec_child(argv[0], 7 * unit);
    wait_for_child();
  }
  return 0;
}
