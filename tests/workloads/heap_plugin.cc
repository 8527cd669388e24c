// What `heap-paths` loads. It has its own operator new, which a C program must let it keep.

#include "workload.h"

static int own_calls;

FRAME void* operator new[](size_t bytes) {
  ++own_calls;
  return malloc(bytes);
}
FRAME void operator delete[](void* block) noexcept {
  free(block);
}
FRAME void operator delete[](void* block, size_t) noexcept {
  free(block);
}

extern "C" FRAME void in_plugin() {
  char* blocks[] = {new char[2100], new char[2100]};
  __asm__ volatile("" : : "r"(blocks) : "memory");
  if (own_calls == 0) abort();
  delete[] blocks[0];
  STAY();
}
