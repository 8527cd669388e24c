#include "agent/probes/families.h"

namespace flame {

void run_primes(ProbeRun& run);
void run_threads(ProbeRun& run);
void run_mutex(ProbeRun& run);
void run_memory(ProbeRun& run);
void run_fileio(ProbeRun& run);

std::vector<Probe> system_probes() {
  return {{.name = "primes", .run = run_primes, .takes_threads = true},
          {.name = "threads", .run = run_threads, .runs_once = true},
          {.name = "mutex", .run = run_mutex, .runs_once = true},
          {.name = "memory", .run = run_memory, .takes_threads = true},
          {.name = "fileio", .run = run_fileio, .runs_once = true}};
}

}  // namespace flame
