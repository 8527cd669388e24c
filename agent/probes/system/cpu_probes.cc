// primes, threads and mutex: independent implementations of the work of sysbench 1.0's tests.

#include <algorithm>

#include "agent/probes/system/events.h"
#include "agent/probes/system/loops.h"
#include "common/probes/probe_settings.h"

namespace flame::agent::probes {
namespace {

using namespace system_loops;

// Between checks for a stop.
constexpr uint64_t kCandidatesAtOnce = 4096;
constexpr uint64_t kYieldsAtOnce = 16;
constexpr uint64_t kIdleLoopsAtOnce = 1 << 22;

// By a sieve, which shares no step with the loop that it checks.
uint64_t odd_primes_below(ProbeRun& run, uint64_t limit) {
  std::vector<bool> composite(limit / 2);
  uint64_t primes = 0;
  for (uint64_t number = 3; number < limit; number += 2) {
    if (composite[number / 2]) continue;
    run.throw_if_interrupted();
    ++primes;
    for (uint64_t multiple = number * number; multiple < limit; multiple += 2 * number) {
      composite[multiple / 2] = true;
    }
  }
  return primes;
}

// A whole event can outlast a quick run many times over, so that times a part of one.
uint64_t timed_rounds(ProbeRun& run, uint64_t rounds, uint64_t most_if_quick) {
  if (!run.quick() || rounds <= most_if_quick) return rounds;
  run.result().add_notes("in a quick run, latencies are of " + std::to_string(most_if_quick) +
                         " of an event's " + std::to_string(rounds) + " rounds");
  return most_if_quick;
}

void report(const EventRun& events, double share_of_event) {
  events.report_rate("events_per_s", "events/s", share_of_event);
  events.report_latencies();
}

template <typename Lock>
uint64_t total_count(const std::vector<Lock>& locks) {
  uint64_t total = 0;
  for (const Lock& lock : locks) total += lock.count;
  return total;
}

}  // namespace

template <>
void run_probe<flame::probes::probe_index("primes")>(ProbeRun& run) {
  const uint64_t limit = run.settings().prime_limit;
  const size_t threads = choose_threads(run, 1);
  set_parameter(run, "limit", limit);
  require_memory(run, limit / 16, threads, "--cpu-max-prime");
  const uint64_t expected = odd_primes_below(run, limit);

  const auto event = [&](size_t, bool) {
    uint64_t primes = 0;
    for (uint64_t first = 3; first < limit; first += kCandidatesAtOnce) {
      run.throw_if_interrupted();
      primes += count_primes(first, std::min(limit, first + kCandidatesAtOnce));
    }
    if (primes != expected) check_count(run, "odd_primes", primes, expected);
    return kEvent;
  };
  report(EventRun(run, {event, threads, choose_seconds(run, 3.5, 0.2)}), 1);
  // An event's failure stands.
  check_count(run, "odd_primes", expected, expected);
}

template <>
void run_probe<flame::probes::probe_index("threads")>(ProbeRun& run) {
  const flame::probes::ProbeSettings& settings = run.settings();
  const size_t threads = choose_threads(run, 2 * run.cpus().size());
  set_parameter(run, "yields", settings.thread_yields);
  set_parameter(run, "locks", settings.thread_locks);
  require_memory(run, settings.thread_locks * sizeof(CountedLock), threads, "--thread-locks");
  std::vector<CountedLock> locks(settings.thread_locks);
  const uint64_t rounds = timed_rounds(run, settings.thread_yields, 100);

  std::atomic<size_t> turn = 0;
  const auto event = [&](size_t, bool) {
    CountedLock& lock = locks[turn++ % locks.size()];
    for (uint64_t done = 0; done < rounds; done += kYieldsAtOnce) {
      run.throw_if_interrupted();
      yield_holding(lock, std::min(kYieldsAtOnce, rounds - done));
    }
    return kEvent;
  };
  const EventRun events(run, {event, threads, choose_seconds(run, 4, 0.25)});
  report(events, static_cast<double>(rounds) / settings.thread_yields);
  check_count(run, "lost_counts", events.count(kEvent) * rounds - total_count(locks), 0);
}

template <>
void run_probe<flame::probes::probe_index("mutex")>(ProbeRun& run) {
  const flame::probes::ProbeSettings& settings = run.settings();
  const size_t threads = choose_threads(run, std::max<size_t>(2, run.cpus().size()));
  set_parameter(run, "mutexes", settings.mutex_count);
  set_parameter(run, "locks", settings.mutex_locks);
  set_parameter(run, "loops", settings.mutex_loops);
  require_memory(run, settings.mutex_count * sizeof(PaddedLock), threads, "--mutex-num");
  std::vector<PaddedLock> locks(settings.mutex_count);
  const uint64_t rounds = timed_rounds(run, settings.mutex_locks, 500);
  const uint32_t idle_loops = settings.mutex_loops;
  const uint64_t at_once = kIdleLoopsAtOnce / (idle_loops + 1000) + 1;

  std::atomic<size_t> turn = 0;
  const auto event = [&](size_t, bool) {
    uint64_t random = random_seed(turn++);
    for (uint64_t done = 0; done < rounds; done += at_once) {
      run.throw_if_interrupted();
      lock_at_random(locks, std::min(at_once, rounds - done), idle_loops, random);
    }
    return kEvent;
  };
  const EventRun events(run, {event, threads, choose_seconds(run, 3.5, 0.25)});
  report(events, static_cast<double>(rounds) / settings.mutex_locks);
  check_count(run, "lost_counts", events.count(kEvent) * rounds - total_count(locks), 0);
}

}  // namespace flame::agent::probes
