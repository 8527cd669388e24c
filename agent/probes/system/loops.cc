#include "agent/probes/system/loops.h"

#include <sched.h>

#include <atomic>
#include <cmath>

namespace flame::agent::probes::system_loops {
namespace {

// Written under every lock, so that its cache line travels between the cores. No one lock guards
// it, so it may lose counts.
std::atomic<uint32_t> contended_word;

}  // namespace

uint64_t count_primes(uint64_t first, uint64_t end) {
  uint64_t primes = 0;
  for (uint64_t candidate = first; candidate < end; ++candidate) {
    const double root = std::sqrt(static_cast<double>(candidate));
    uint64_t divisor = 2;
    while (static_cast<double>(divisor) <= root && candidate % divisor != 0) ++divisor;
    primes += static_cast<double>(divisor) > root;
  }
  return primes;
}

void yield_holding(CountedLock& lock, uint64_t rounds) {
  for (; rounds != 0; --rounds) {
    const std::lock_guard held(lock.mutex);
    // Read before the yield and written after, so that a second holder would lose a count.
    const uint64_t count = lock.count;
    ::sched_yield();
    lock.count = count + 1;
  }
}

void lock_at_random(std::span<PaddedLock> locks, uint64_t rounds, const uint32_t& idle_loops,
                    uint64_t& random) {
  for (; rounds != 0; --rounds) {
    PaddedLock& lock = locks[(next_random(random) >> 32) * locks.size() >> 32];
    for (uint32_t loop = 0; loop < idle_loops; ++loop) asm volatile("" ::: "memory");
    const std::lock_guard held(lock.mutex);
    ++lock.count;
    contended_word.store(contended_word.load(std::memory_order_relaxed) + 1,
                         std::memory_order_relaxed);
  }
}

void write_in_order(volatile Word* words, size_t count, Word value) {
  for (size_t at = 0; at < count; ++at) words[at] = value;
}

Word read_in_order(const volatile Word* words, size_t count) {
  Word sum = 0;
  for (size_t at = 0; at < count; ++at) sum += words[at];
  return sum;
}

void write_at_random(volatile Word* words, size_t mask, size_t count, Word value,
                     uint64_t& random) {
  uint64_t state = random;
  for (; count != 0; --count) words[next_random(state) & mask] = value;
  random = state;
}

Word read_at_random(const volatile Word* words, size_t mask, size_t count, uint64_t& random) {
  uint64_t state = random;
  Word sum = 0;
  for (; count != 0; --count) {
    const size_t at = next_random(state) & mask;
    sum += words[at] - at;
  }
  random = state;
  return sum;
}

}  // namespace flame::agent::probes::system_loops
