// spans bare|idle|recorded COUNT
// Marks that many empty spans, or runs the same loop without them, and prints the ns for each.
#include <flame_span.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((noinline)) static void bare(void) {
  __asm__ volatile("");
}

__attribute__((noinline)) static void marked(void) {
  FLAME_SPAN("frame");
  __asm__ volatile("");
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  void (*volatile const function)(void) = strcmp(argv[1], "bare") == 0 ? bare : marked;
  const long count = atol(argv[2]);
  for (int i = 0; i < 300; ++i) marked();
  if (!flame_span_module_1_.process->memory) return 1;
  // All that an agent does to a program.
  flame_span_module_1_.process->memory->lease = strcmp(argv[1], "recorded") == 0 ? UINT64_MAX : 1;
  const uint64_t start_ns = flame_span_ns_();
  for (long i = 0; i < count; ++i) function();
  printf("%.1f\n", (double)(flame_span_ns_() - start_ns) / (double)count);
  return 0;
}
