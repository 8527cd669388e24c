// kill-on-write DIRECTORY PID: sends the process SIGUSR2, and kills it as soon as it has written to
// a file in the directory. On one CPU it gets no further, since this has a real-time priority.
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const pid_t pid = atoi(argv[2]);
  const int watch = inotify_init();
  const struct sched_param priority = {.sched_priority = 50};
  char event[4096];
  if (pid > 0 && inotify_add_watch(watch, argv[1], IN_MODIFY) >= 0 &&
      sched_setscheduler(0, SCHED_FIFO, &priority) == 0 && kill(pid, SIGUSR2) == 0 &&
      read(watch, event, sizeof event) > 0 && kill(pid, SIGKILL) == 0) {
    return 0;
  }
  perror("kill-on-write");
  return 1;
}
