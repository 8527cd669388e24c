#include "agent/bench/clock.h"

#include <unistd.h>

#include <algorithm>

#include "agent/os/system.h"
#include "agent/perf/perf_kernel.h"

// Two operations in turn, on registers alone: some cores fold constants while renaming.
#if defined(__x86_64__)
#define FLAME_DEPENDENT_PAIR "add %1, %0\n xor %2, %0\n"
#elif defined(__riscv)
#define FLAME_DEPENDENT_PAIR "add %0, %0, %1\n xor %0, %0, %2\n"
#elif defined(__aarch64__) || defined(__arm__)
#define FLAME_DEPENDENT_PAIR "add %0, %0, %1\n eor %0, %0, %2\n"
#else
#error "The clock needs a chain of dependent instructions for this architecture."
#endif
// Repeated as text, not by .rept, so that the compiler knows how far the loop's branch must reach.
#define FLAME_TIMES_4(text) text text text text
#define FLAME_TIMES_16(text) FLAME_TIMES_4(FLAME_TIMES_4(text))

namespace flame::agent::bench {
namespace {

// Enough that the loop around them costs a single-issue core under 1%.
constexpr uint64_t kInstructionsPerLap = 2 * 16 * 16;
// Shorter than a time slice, so that some trials run undisturbed on a busy core.
constexpr uint64_t kTrialNs = base::kNsPerMs;
constexpr uint32_t kAnyCpu = -1;

[[gnu::noinline]] void run_chain(uint64_t laps) {
  unsigned long value = 1;
  for (; laps != 0; --laps) {
    asm volatile(FLAME_TIMES_16(FLAME_TIMES_16(FLAME_DEPENDENT_PAIR))
                 : "+&r"(value)
                 : "r"(0x1235UL), "r"(0x5a5aUL)
                 : "cc");
  }
}

struct CounterState {
  uint64_t cycles = 0;
  uint64_t enabled_ns = 0;
  uint64_t running_ns = 0;
};

base::UniqueFd open_cycle_counter() {
  perf_event_attr attr{};
  attr.size = sizeof attr;
  attr.type = PERF_TYPE_HARDWARE;
  attr.config = PERF_COUNT_HW_CPU_CYCLES;
  attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  // Some RISC-V counters refuse any exclude bit; an unprivileged user needs this one.
  if (base::UniqueFd counter = perf::open_perf_event(attr, perf::kThisThread, kAnyCpu))
    return counter;
  attr.exclude_kernel = 1;
  return perf::open_perf_event(attr, perf::kThisThread, kAnyCpu);
}

bool read_counter(const base::UniqueFd& counter, CounterState& state) {
  return counter && ::read(counter.get(), &state, sizeof state) == sizeof state;
}

ClockTrial run_trial(const base::UniqueFd& counter, uint64_t laps) {
  CounterState before;
  CounterState after;
  const uint64_t start_ns = os::now_ns();
  const bool started = read_counter(counter, before);
  run_chain(laps);
  const bool counted = started && read_counter(counter, after);
  ClockTrial trial{laps * kInstructionsPerLap, os::now_ns() - start_ns};
  if (counted && after.running_ns - before.running_ns == after.enabled_ns - before.enabled_ns) {
    trial.cycles = after.cycles - before.cycles;
  }
  return trial;
}

}  // namespace

void ClockEstimate::add(const ClockTrial& trial) {
  if (trial.elapsed_ns < kTrialNs) return;
  const double elapsed_us = trial.elapsed_ns / 1e3;
  chain_mhz_ = std::max(chain_mhz_, trial.instructions / elapsed_us);
  // The chain takes a cycle an instruction, so a counter that shows fewer is not counting cycles.
  if (trial.cycles && *trial.cycles >= 0.95 * trial.instructions) {
    counted_mhz_ = std::max(counted_mhz_, *trial.cycles / elapsed_us);
  }
}

wire::ClockReading ClockEstimate::reading() const {
  wire::ClockReading reading;
  // A counter that lags the chain ran only during disturbed trials.
  if (counted_mhz_ > 0 && counted_mhz_ >= 0.95 * chain_mhz_) {
    reading.set_mhz(counted_mhz_);
    reading.set_method(wire::ClockReading::METHOD_CYCLE_COUNTER);
  } else if (chain_mhz_ > 0) {
    reading.set_mhz(chain_mhz_);
    reading.set_method(wire::ClockReading::METHOD_DEPENDENT_CHAIN);
  }
  return reading;
}

wire::ClockReading measure_clock(uint64_t busy_ns) {
  const perf::CounterReservation user(perf::CounterReservation::kOwnThread);
  const base::UniqueFd counter = open_cycle_counter();
  ClockEstimate estimate;
  const uint64_t end_ns = os::now_ns(CLOCK_THREAD_CPUTIME_ID) + busy_ns;
  uint64_t laps = 16;
  while (os::now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns) {
    const ClockTrial trial = run_trial(counter, laps);
    estimate.add(trial);
    if (trial.elapsed_ns < kTrialNs) laps *= 2;
  }
  return estimate.reading();
}

}  // namespace flame::agent::bench
