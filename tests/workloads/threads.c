// The main thread (20%), a thread that is there from the start (50%), and a succession of threads
// that start later (30%). They take turns, so the shares do not depend on the scheduler.

#include <pthread.h>
#include <semaphore.h>

#include "workload.h"

enum { kRoundsPerLaterThread = 8 };

static sem_t main_turn, existing_turn, later_turn;
static uint64_t unit;

static void wait_for(sem_t* turn) {
  while (sem_wait(turn) != 0) continue;
}

FRAME static void* existing_thread(void* unused) {
  for (;;) {
    wait_for(&existing_turn);
    spin(5 * unit);
    sem_post(&later_turn);
  }
  return unused;
}

FRAME static void* later_thread(void* unused) {
  for (int round = 0; round < kRoundsPerLaterThread; ++round) {
    wait_for(&later_turn);
    spin(3 * unit);
    sem_post(&main_turn);
  }
  return unused;
}

FRAME static void main_thread(void) {
  for (int round = 0; round < kRoundsPerLaterThread; ++round) {
    unit = next_unit();
    spin(2 * unit);
    sem_post(&existing_turn);
    wait_for(&main_turn);
  }
}

int main(int argc, char** argv) {
  const double end_s = deadline_s(argc, argv);
  sem_init(&main_turn, 0, 0);
  sem_init(&existing_turn, 0, 0);
  sem_init(&later_turn, 0, 0);
  pthread_t existing, later;
  if (pthread_create(&existing, NULL, existing_thread, NULL) != 0) return 1;
  while (now_s() < end_s) {
    if (pthread_create(&later, NULL, later_thread, NULL) != 0) return 1;
    main_thread();
    pthread_join(later, NULL);
  }
  return 0;
}
