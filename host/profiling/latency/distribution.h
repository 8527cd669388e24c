#pragma once

#include <cstdint>
#include <vector>

namespace flame::host::latency {

// The lengths of some waits or spans. Every figure is 0 if there are none.
class Distribution {
 public:
  // `count` of them, of nearly one length, took `total_ns` together.
  void add(uint64_t total_ns, uint32_t count = 1);

  uint64_t count() const { return count_; }
  uint64_t total_ns() const { return total_ns_; }
  // The shortest length that this share of them does not exceed, so always one that occurred.
  uint64_t percentile_ns(uint64_t percent) const;
  // The length in which half of the time is spent, however many short ones there are.
  uint64_t median_by_time_ns() const;
  Distribution between(uint64_t shortest_ns, uint64_t longest_ns) const;

 private:
  struct Length {
    uint64_t ns = 0;
    uint32_t count = 0;
  };

  const std::vector<Length>& sorted() const;

  mutable std::vector<Length> lengths_;
  mutable bool is_sorted_ = true;
  uint64_t count_ = 0;
  uint64_t total_ns_ = 0;
};

}  // namespace flame::host::latency
