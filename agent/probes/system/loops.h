#pragma once

// The timed loops of the system probes. Each is short enough to be called between checks for a
// stop.

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>

namespace flame::agent::probes::system_loops {

// Marsaglia's xorshift. The state is never zero.
inline uint64_t next_random(uint64_t& state) {
  state ^= state << 13;
  state ^= state >> 7;
  state ^= state << 17;
  return state;
}

inline uint64_t random_seed(size_t thread) {
  return 0x9e3779b97f4a7c15 * (thread + 1);
}

// By trial division, from `first` up to but not including `end`.
uint64_t count_primes(uint64_t first, uint64_t end);

struct CountedLock {
  std::mutex mutex;
  uint64_t count = 0;
};
struct PaddedLock : CountedLock {
  char padding[256 - sizeof(uint64_t)];
};

// Each adds `rounds` to the counts of the locks.
void yield_holding(CountedLock& lock, uint64_t rounds);
// `idle_loops` is loaded again in each loop, as it is in sysbench.
void lock_at_random(std::span<PaddedLock> locks, uint64_t rounds, const uint32_t& idle_loops,
                    uint64_t& random);

using Word = uintptr_t;

void write_in_order(volatile Word* words, size_t count, Word value);
// Returns their sum.
Word read_in_order(const volatile Word* words, size_t count);
// These make `count` accesses among `mask` + 1 words.
void write_at_random(volatile Word* words, size_t mask, size_t count, Word value, uint64_t& random);
// Returns the sum of each word less its index.
Word read_at_random(const volatile Word* words, size_t mask, size_t count, uint64_t& random);

}  // namespace flame::agent::probes::system_loops
