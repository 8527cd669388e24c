// What `heap-paths` loads. Where there is a C++ library, it is the first to bring operator new.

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
