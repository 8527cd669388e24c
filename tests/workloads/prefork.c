// prefork COPIES WORKERS SECONDS: a server that maps COPIES copies of its own code, as if they were
// libraries, and then forks. Each worker maps one more. Once all exist, the server prints their
// ids. Until SECONDS have passed, they work briefly and sleep, calling spin() in an inherited copy
// from in_inherited_code() and in their own from in_own_code().
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

extern const char __executable_start[];

typedef void Spin(void);

static volatile int calls;

// It refers to nothing outside itself, so it runs at any address.
__attribute__((noipa)) static void spin(void) {
  for (volatile int turn = 0; turn < 300000; turn++) continue;
}

__attribute__((noipa)) static void in_inherited_code(Spin* copy) {
  copy();
  calls += 1;
}

__attribute__((noipa)) static void in_own_code(Spin* copy) {
  copy();
  calls += 2;
}

static Spin* map_copy(int program) {
  const long page = sysconf(_SC_PAGESIZE);
  const long offset = (const char*)spin - __executable_start;
  char* code =
      mmap(NULL, 2 * page, PROT_READ | PROT_EXEC, MAP_PRIVATE, program, offset - offset % page);
  if (code == MAP_FAILED) exit(1);
  return (Spin*)(code + offset % page);
}

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const int copies = atoi(argv[1]);
  const int workers = atoi(argv[2]);
  const int program = open("/proc/self/exe", O_RDONLY);
  Spin* inherited[copies];
  for (int i = 0; i < copies; i++) inherited[i] = map_copy(program);

  pid_t ids[workers];
  for (int i = 0; i < workers; i++) {
    if ((ids[i] = fork()) != 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    Spin* own = map_copy(program);
    const time_t end = time(NULL) + atoi(argv[3]);
    do {
      in_inherited_code(inherited[i * 7 % copies]);
      in_own_code(own);
      usleep(200000);
    } while (time(NULL) < end);
    _exit(0);
  }
  // So that the server is not just like its workers, less their own.
  map_copy(program);
  printf("workers ");
  for (int i = 0; i < workers; i++) printf("%d%c", ids[i], i + 1 < workers ? ',' : '\n');
  fflush(stdout);
  while (wait(NULL) > 0) continue;
  return 0;
}
