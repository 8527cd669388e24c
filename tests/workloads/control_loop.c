// A real-time loop that is late for known reasons. Usage: control-loop SECONDS [WORD]...
//   lock      twice a second, `logger` holds the loop's mutex through 25 ms of waiting for a disk
//   busy      between those times, `logger` holds the mutex briefly, about 300 times a second
//   bus       twice a second, the child process `canbusd` takes the loop's CPU for 20 ms
//   bus-only  it is that process and nothing else, so that it can be left out of the target
//   1ms       the period is 1 ms, and not 10
//   storm     two more threads play ping-pong through pipes
// `stats` is innocent: it waits as `logger` does, under a mutex that nobody else wants. The loop
// times itself, and prints "NAME NUMBER" lines when it ends.

#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

enum { kMostTicks = 1 << 17 };
static const double kHoldUpS = 0.005;

typedef struct {
  double seconds[kMostTicks];
  size_t count;
} Series;

static pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t stats_lock = PTHREAD_MUTEX_INITIALIZER;
static Series sleeps, late_starts, lock_waits;
static double start_s, end_s, period_s = 0.01;
static int there[2], back[2];
static volatile long trips;
static bool is_lock_busy;

static void add(Series* series, double seconds) {
  if (series->count < kMostTicks) series->seconds[series->count++] = seconds;
}

static int compare(const void* left, const void* right) {
  const double a = *(const double*)left, b = *(const double*)right;
  return (a > b) - (a < b);
}

static void print(const char* name, Series* series) {
  printf("%s_count %zu\n", name, series->count);
  if (series->count == 0) return;
  qsort(series->seconds, series->count, sizeof(double), compare);
  const double* sorted = series->seconds;
  printf("%s_p50_us %.0f\n", name, 1e6 * sorted[(series->count - 1) / 2]);
  printf("%s_p99_us %.0f\n", name, 1e6 * sorted[(series->count * 99 + 99) / 100 - 1]);
  printf("%s_max_us %.0f\n", name, 1e6 * sorted[series->count - 1]);
}

// Returns false if real-time priorities are not permitted.
static bool become(const char* name, int priority) {
  prctl(PR_SET_NAME, name);
  cpu_set_t first;
  CPU_ZERO(&first);
  CPU_SET(0, &first);
  sched_setaffinity(0, sizeof first, &first);
  const struct sched_param parameter = {.sched_priority = priority};
  return sched_setscheduler(0, SCHED_FIFO, &parameter) == 0;
}

INLINED void sleep_until(double time_s) {
  const time_t whole = (time_t)time_s;
  const struct timespec until = {whole, (long)((time_s - (double)whole) * 1e9)};
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

// The causes keep to the board's clock, so that they never coincide, even in different processes.
static double next_turn_s(double phase_s) {
  return (double)(long)((now_s() - phase_s) * 2 + 1) / 2 + phase_s;
}

FRAME static void wait_for_tick(double tick_s) {
  const double before_s = now_s();
  sleep_until(tick_s);
  const double after_s = now_s();
  add(&sleeps, after_s - before_s);
  if (after_s - tick_s > kHoldUpS) add(&late_starts, after_s - tick_s);
}

FRAME static void compute_output(void) {
  for (const double until_s = now_s() + period_s / 20; now_s() < until_s;) spin(20);
}

FRAME static void publish_state(void) {
  const double before_s = now_s();
  pthread_mutex_lock(&state_lock);
  const double waited_s = now_s() - before_s;
  pthread_mutex_unlock(&state_lock);
  if (waited_s > kHoldUpS) add(&lock_waits, waited_s);
}

FRAME static void* run_control(void* unused) {
  printf("realtime %d\n", become("control", 50));
  // The causes then begin while it sleeps.
  const double first_s = ((double)(long long)(now_s() / period_s) + 1.3) * period_s;
  for (double tick_s = first_s; tick_s < end_s; tick_s += period_s) {
    wait_for_tick(tick_s);
    compute_output();
    publish_state();
    while (tick_s + period_s * 0.75 < now_s()) tick_s += period_s;  // Missed ticks are skipped.
  }
  return unused;
}

FRAME static void wait_for_disk(void) {
  usleep(25000);
  STAY();
}

FRAME static void flush_log(void) {
  pthread_mutex_lock(&state_lock);
  wait_for_disk();
  pthread_mutex_unlock(&state_lock);
  STAY();
}

FRAME static void append_line(void) {
  pthread_mutex_lock(&state_lock);
  usleep(1500);
  pthread_mutex_unlock(&state_lock);
  usleep(1500);
  STAY();
}

FRAME static void save_stats(void) {
  pthread_mutex_lock(&stats_lock);
  wait_for_disk();
  pthread_mutex_unlock(&stats_lock);
  STAY();
}

FRAME static void* run_logger(void* unused) {
  prctl(PR_SET_NAME, "logger");
  for (;;) {
    const double turn_s = next_turn_s(0.1);
    while (is_lock_busy && now_s() < turn_s) append_line();
    sleep_until(turn_s);
    flush_log();
  }
  return unused;
}

FRAME static void* run_stats(void* unused) {
  prctl(PR_SET_NAME, "stats");
  for (;;) {
    usleep(370000);
    save_stats();
  }
  return unused;
}

FRAME static void scan_bus(void) {
  for (const double until_s = now_s() + 0.02; now_s() < until_s;) spin(200);
}

FRAME static int run_bus(void) {
  become("canbusd", 80);
  while (next_turn_s(0.35) < end_s) {
    sleep_until(next_turn_s(0.35));
    scan_bus();
  }
  return 0;
}

FRAME static void* run_ping(void* unused) {
  prctl(PR_SET_NAME, "ping");
  for (char ball = 0; write(there[1], &ball, 1) == 1 && read(back[0], &ball, 1) == 1;) ++trips;
  return unused;
}

FRAME static void* run_pong(void* unused) {
  prctl(PR_SET_NAME, "pong");
  for (char ball = 0; read(there[0], &ball, 1) == 1 && write(back[1], &ball, 1) == 1;) continue;
  return unused;
}

static pthread_t start(void* (*run)(void*)) {
  pthread_t id;
  if (pthread_create(&id, NULL, run, NULL) != 0) exit(1);
  return id;
}

static bool has_word(char** words, const char* word) {
  while (*words != NULL && strcmp(*words, word) != 0) ++words;
  return *words != NULL;
}

int main(int argc, char** argv) {
  // The loop cannot time a wait before its first tick, so it starts when no cause is due.
  const bool is_bus = has_word(argv, "bus-only");
  if (!is_bus) sleep_until(next_turn_s(0.15));
  start_s = now_s();
  end_s = deadline_s(argc, argv);
  if (is_bus) return run_bus();
  if (has_word(argv, "bus") && fork() == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return run_bus();
  }
  if (has_word(argv, "1ms")) period_s = 0.001;
  is_lock_busy = has_word(argv, "busy");
  if (has_word(argv, "lock")) start(run_logger);
  start(run_stats);
  if (has_word(argv, "storm")) {
    if (pipe(there) != 0 || pipe(back) != 0) return 1;
    start(run_ping);
    start(run_pong);
  }
  pthread_join(start(run_control), NULL);
  print("sleep", &sleeps);
  print("late", &late_starts);
  print("lock", &lock_waits);
  printf("trips_per_s %.0f\n", (double)trips / (now_s() - start_s));
  wait(NULL);
  return 0;
}
