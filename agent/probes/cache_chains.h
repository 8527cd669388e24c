#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <vector>

namespace flame::agent::probes {

// Slots are spaced for the commonest line. With shorter lines, the same footprint fills a cache.
inline constexpr size_t kSlotSpacingBytes = 64;

// A cycle of pointers through memory, in which each load gives the address of the next.
class Chain {
 public:
  struct Slot {
    const Slot* next;
    size_t position;
  };
  static constexpr uint64_t kLoadsPerStride = 128;

  // `poll` is called now and then during long work, and may throw.
  explicit Chain(std::function<void()> poll) : poll_(std::move(poll)) {}

  void append(std::byte* address);
  size_t length() const { return length_; }

  // Walks one lap, which also warms the caches.
  bool is_single_cycle() const;
  // Goes on from where the last chase ended. False if it does not end where it should.
  bool chase(uint64_t strides);

 private:
  std::function<void()> poll_;
  Slot* first_ = nullptr;
  Slot* last_ = nullptr;
  const Slot* cursor_ = nullptr;
  size_t length_ = 0;
  uint64_t loads_ = 0;
};

using ChainRandom = std::minstd_rand;

// Every line of `bytes`, at random, but a few pages at a time so that the TLB seldom misses.
void link_lines(Chain& chain, std::byte* memory, size_t bytes, ChainRandom& random);

// Blocks at random, with two loads `distance_bytes` apart in each.
inline constexpr size_t kPairBlockBytes = 512;
void link_pairs(Chain& chain, std::byte* memory, size_t bytes, size_t distance_bytes,
                ChainRandom& random);

// One line in each of `count` strides, at random, at offsets that spread over the cache's sets.
void link_spread(Chain& chain, std::byte* memory, size_t count, size_t stride_bytes,
                 ChainRandom& random);

}  // namespace flame::agent::probes
