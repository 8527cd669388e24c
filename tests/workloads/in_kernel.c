// Divides its time between a system call and the vDSO. The shares depend on the kernel.

#include <fcntl.h>
#include <unistd.h>

#include "workload.h"

FRAME static void read_zeros(int fd) {
  static char buffer[64 * 1024];
  for (int i = 0; i < 16; ++i) {
    if (read(fd, buffer, sizeof buffer) < 0) exit(1);
  }
}

FRAME static void read_clock(void) {
  struct timespec now;
  // The coarse clock stays in the vDSO whatever the machine's clock source.
  for (int i = 0; i < 4000; ++i) clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

int main(int argc, char** argv) {
  const double end_s = deadline_s(argc, argv);
  const int fd = open("/dev/zero", O_RDONLY);
  while (now_s() < end_s) {
    read_zeros(fd);
    read_clock();
  }
  return 0;
}
