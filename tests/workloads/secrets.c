// Computes, allocates and sleeps with one secret in a register and another on its stack.

#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

enum { kInRegister = 0x7a11b0a7, kOnStack = 0x5ec2e7a1 };

FRAME static void work(void) {
  spin(next_unit());
  void* volatile block = malloc(100);
  free(block);
  usleep(1000);
}

FRAME static void keep_secrets(double end_s) {
  volatile uintptr_t on_stack = kOnStack;
  uintptr_t in_register = kInRegister;
  while (now_s() < end_s) {
    // Here it is in a register that samples hold; a callee may put it aside.
    for (uint64_t left = next_unit(); left > 0; --left) __asm__ volatile("" : "+r"(in_register));
    work();
  }
  (void)on_stack;
}

// Stack copies and registers keep only the words that look like addresses.
static int pass_for_code(uintptr_t secret) {
  void* page = (void*)(secret & ~(uintptr_t)0xffff);
  return mmap(page, 0x10000, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == page;
}

int main(int argc, char** argv) {
  if (!pass_for_code(kOnStack) || !pass_for_code(kInRegister)) return 1;
  keep_secrets(deadline_s(argc, argv));
  return 0;
}
