// Stands for a user's own build of a benchmark, and an untidy one: it leaves a file in its working
// directory and a daemon. It reports its argument as Dhrystones a second.
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  prctl(PR_SET_NAME, "untidy-daemon");
  if (fork() == 0) {
    setsid();
    for (;;) pause();
  }
  FILE* log = fopen("results.txt", "w");
  if (log) fclose(log);
  printf("Dhrystone Benchmark, Version 2.1 (Language: C)\n");
  printf("Dhrystones per Second: %s\n", argv[1]);
  return 0;
}
