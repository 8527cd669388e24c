#pragma once

#include <cstddef>
#include <cstdint>

#include "proto/board_facts.pb.h"

namespace flame::agent::probes {

inline constexpr uint64_t kKiB = 1024;
inline constexpr uint64_t kMiB = 1024 * kKiB;

// What the kernel claims for the last level of data cache; 0 where it gives no sizes.
uint64_t last_cache_bytes(const wire::ClusterFacts& cluster);
uint64_t total_last_cache_bytes(const wire::BoardFacts& board);

// The least footprint that is taken to measure memory rather than a cache of the claimed size.
uint64_t bytes_beyond_cache(uint64_t claimed_bytes);

// Of a probe's memory budget, what is left after stacks, page tables and bookkeeping.
inline uint64_t mappable_bytes(uint64_t budget_bytes) {
  return budget_bytes - budget_bytes / 8;
}

// Untouched memory, so that each page is placed by the thread that first writes to it.
class FreshMemory {
 public:
  enum class Pages { kDefault, kHugeIfPossible, kSmall };

  FreshMemory(size_t bytes, Pages pages);
  ~FreshMemory();
  FreshMemory(const FreshMemory&) = delete;
  FreshMemory& operator=(const FreshMemory&) = delete;

  std::byte* data() const { return data_; }

 private:
  std::byte* data_;
  size_t bytes_;
};

}  // namespace flame::agent::probes
