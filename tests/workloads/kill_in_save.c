// kill-in-save FILE PID: sends the process SIGUSR2, and kills it as soon as the file has some
// bytes. On one CPU it gets little further, since this has a real-time priority.
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int main(int argc, char** argv) {
  const pid_t pid = argc == 3 ? atoi(argv[2]) : 0;
  if (pid <= 0) return 2;
  const struct sched_param priority = {.sched_priority = 50};
  if (sched_setscheduler(0, SCHED_FIFO, &priority) != 0 || kill(pid, SIGUSR2) != 0) {
    perror("kill-in-save");
    return 1;
  }
  for (int looks = 0; looks < 100000; ++looks) {
    struct stat status;
    if (stat(argv[1], &status) == 0 && status.st_size > 0) return kill(pid, SIGKILL) != 0;
    usleep(20);
  }
  fprintf(stderr, "kill-in-save: %s was never seen\n", argv[1]);
  return 1;
}
