// A dynamically linked program whose own malloc wins over any that is preloaded.

#include <stdlib.h>

void* malloc(size_t bytes) {
  return aligned_alloc(16, bytes);
}

int main(void) {
  return 0;
}
