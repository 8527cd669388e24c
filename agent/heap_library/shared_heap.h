// The memory that the heap library shares with the agent. docs/protocol.md describes it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "agent/heap_library/machine.h"

// The number rises if the layout changes.
#define FLAME_HEAP_FILE "flameheap.1"
#define FLAME_HEAP_MAILBOX "flameheap.1.a"

namespace flame::agent::heap_library {

// Callers are hashed to this many sites. Each is sampled at a rate of its own, so that a slow leak
// is not drowned by what the rest of the program allocates and frees.
inline constexpr size_t kSites = 256;
inline constexpr size_t kBlockSlots = 1 << 16;
inline constexpr size_t kSlotsInSet = 16;
inline constexpr size_t kFilterCounters = 1 << 18;
inline constexpr uint32_t kRingBytes = 1 << 20;
inline constexpr uint32_t kLargestStackBytes = 256 << 10;

// A shift is the logarithm of the bytes between samples. With 0, every block is taken.
inline constexpr uint32_t kSmallestShift = 5;
inline constexpr uint32_t kLargestShift = 30;
// What a sample costs besides its stack, in the bytes of a site's credit.
inline constexpr int32_t kSampleCostBytes = 2048;

template <typename Number>
[[gnu::always_inline]] inline Number load(const Number& shared) {
  return __atomic_load_n(&shared, __ATOMIC_RELAXED);
}
template <typename Number>
[[gnu::always_inline]] inline void store(Number& shared, std::type_identity_t<Number> value) {
  *static_cast<volatile Number*>(&shared) = value;
}

// A race here only changes the rate, since each sample carries its weight.
struct Site {
  int32_t credit;  // Renewed by the agent. If it runs out, the library raises the shift itself.
  uint32_t shift;
};

// In the ring, ahead of its stack.
struct alignas(16) BlockSample {
  uint32_t stamp;  // Of its place in the ring's stream, and written last.
  uint32_t room_bytes;
  uint64_t time_ns;
  uint64_t bytes;
  uint64_t weight;  // The bytes that it stands for.
  uint32_t stack_bytes;
  uint32_t tid;
  uint16_t slot;
  uint8_t site;
  Registers registers;
};

// Old stack words lie where later stamps will, so a stamp must look like none of them.
constexpr uint32_t finished_stamp(uint32_t position) {
  return position ^ 0xb5e0a7c3;
}
constexpr uint32_t begun_stamp(uint32_t position) {
  return finished_stamp(position) ^ 4;
}

// The sampled blocks that are live. A free only empties a slot, which cannot fail or be lost, and
// the agent looks for the empty ones.
struct BlockTable {
  // Neighbours in the heap are neighbours here, which spares the cache.
  static constexpr size_t counter_of(uintptr_t block) {
    return (block >> 4 ^ block >> 22) % kFilterCounters;
  }
  [[gnu::always_inline]] uint8_t counter(uintptr_t block) const {
    return load(reinterpret_cast<const uint8_t*>(filter)[counter_of(block)]);
  }
  [[gnu::always_inline]] bool may_hold(uintptr_t block) const { return counter(block) != 0; }
  // Bytes are counted in whole words, since RISC-V has no smaller atomic operation.
  void count(uintptr_t block, uint32_t change) {
    const size_t byte = counter_of(block);
    __atomic_fetch_add(&filter[byte / 4], change << byte % 4 * 8, __ATOMIC_RELAXED);
  }
  void empty(size_t slot, uintptr_t block) {
    if (block != 0 && __atomic_compare_exchange_n(&slots[slot], &block, 0, false, __ATOMIC_RELAXED,
                                                  __ATOMIC_RELAXED)) {
      count(block, -1);
    }
  }

  uint32_t filter[kFilterCounters / 4];  // A byte for each counter_of: how many slots have it.
  uintptr_t slots[kBlockSlots];
};

struct SharedHeap {
  uint32_t is_wanted;    // Nothing is sampled without it.
  uint32_t pid;          // The process's own number for itself.
  uint32_t is_bypassed;  // Something ahead of the library defines malloc.
  uint32_t is_unheard;   // No recording took its descriptor, so it began asleep.
  alignas(64) uint32_t head;
  uint32_t tail;
  uint32_t lost_samples;
  uintptr_t lost_bytes;
  Site sites[kSites];
  BlockTable blocks;
  // A sample that starts near the end runs on into the spare part.
  alignas(BlockSample) char ring[kRingBytes + sizeof(BlockSample) + kLargestStackBytes];
};

}  // namespace flame::agent::heap_library
