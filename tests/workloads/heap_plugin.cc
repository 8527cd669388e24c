// What `heap-paths` loads. With glibc, it brings the only operator new, which must outlast it.

#include "workload.h"

extern "C" FRAME void in_plugin() {
#ifdef __GLIBC__
  char* blocks[] = {new char[2100], new char[2100]};
  __asm__ volatile("" : : "r"(blocks) : "memory");
  delete[] blocks[0];
#else
  void* blocks[] = {malloc(2100), malloc(2100)};
  __asm__ volatile("" : : "r"(blocks) : "memory");
  free(blocks[0]);
#endif
  STAY();
}
