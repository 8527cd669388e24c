#include "agent/heap_library/sampler.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "agent/heap_library/stack_copy.h"

namespace flame::agent::heap_library {
namespace {

constexpr size_t kNoSlot = kBlockSlots;
constexpr uint8_t kFullCounter = 200;  // With room for threads that race.
constexpr int32_t kSamplesAtEachShift = 32;
constexpr uint32_t kLargestShiftOfThread = 15;
// A rarer sample would mislead more than a loss, which is at least reported.
constexpr uint32_t kLargestShiftOfFullRing = 17;

uint32_t draw() {
  if (thread.random == 0)
    thread.random = mix(reinterpret_cast<uintptr_t>(&thread) ^ monotonic_ns());
  return mix((thread.random += 0x9e3779b9) ^ process.salt);
}

// From half full, the ring is given ever fewer samples, so that a burst is thinned and not lost.
uint32_t shift_of(const SharedHeap& heap, size_t site) {
  constexpr uint32_t kHalf = kRingBytes / 2;
  const uint32_t used = std::clamp(load(heap.head) - load(heap.tail), kHalf, kRingBytes);
  const uint32_t for_ring = std::min((used - kHalf) / (kHalf / 32), kLargestShiftOfFullRing);
  return std::clamp(load(heap.sites[site].shift), for_ring, kLargestShift);
}

void charge(Site& site, int32_t cost_bytes) {
  if (__atomic_sub_fetch(&site.credit, cost_bytes, __ATOMIC_RELAXED) >= 0) return;
  store(site.credit, kSamplesAtEachShift * cost_bytes);
  store(site.shift, std::clamp(load(site.shift) + 1, kSmallestShift, kLargestShift));
}

size_t first_slot_of(uintptr_t block) {
  return mix(block >> 4) % (kBlockSlots / kSlotsInSet) * kSlotsInSet;
}

size_t remember(BlockTable& blocks, uintptr_t block) {
  store(process.blocks, &blocks);
  // It is still there if it was freed by a function that has no hook.
  if (blocks.may_hold(block)) forget(reinterpret_cast<void*>(block));
  if (blocks.counter(block) >= kFullCounter) return kNoSlot;
  blocks.count(block, 1);
  const size_t first = first_slot_of(block);
  for (size_t slot = first; slot < first + kSlotsInSet; ++slot) {
    uintptr_t none = 0;
    if (load(blocks.slots[slot]) == 0 &&
        __atomic_compare_exchange_n(&blocks.slots[slot], &none, block, false, __ATOMIC_RELEASE,
                                    __ATOMIC_RELAXED)) {
      return slot;
    }
  }
  blocks.count(block, -1);
  return kNoSlot;
}

bool reserve(SharedHeap& heap, uint32_t bytes, uint32_t& position) {
  do {
    const uint32_t tail = __atomic_load_n(&heap.tail, __ATOMIC_ACQUIRE);
    position = load(heap.head);
    if (position - tail > kRingBytes - bytes) return false;
  } while (!__atomic_compare_exchange_n(&heap.head, &position, position + bytes, true,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED));
  return true;
}

size_t thin(size_t weight, size_t site, uint32_t shift) {
  if (weight == 0 || weight >> shift != 0) return weight;
  Process::Thinning& shared = process.thinnings[site];
  if (__atomic_exchange_n(&shared.is_taken, 1, __ATOMIC_ACQUIRE) != 0) {
    return (draw() & ((1U << shift) - 1)) < weight ? size_t{1} << shift : 0;
  }
  if (shift < shared.strata.shift || weight >> shared.strata.shift != 0) {
    shared.strata.begin(shift, draw());
  }
  weight = shared.strata.weigh(weight, shift, draw);
  __atomic_store_n(&shared.is_taken, 0, __ATOMIC_RELEASE);
  return weight;
}

void lose(SharedHeap& heap, size_t weight) {
  __atomic_fetch_add(&heap.lost_samples, 1, __ATOMIC_RELAXED);
  __atomic_fetch_add(&heap.lost_bytes, weight, __ATOMIC_RELAXED);
}

FLAME_HEAP_INLINE void record(SharedHeap& heap, uintptr_t block, size_t bytes, size_t weight,
                              size_t site) {
  // After an agent has died, this is all that a sample costs.
  if (load(heap.head) - load(heap.tail) > kRingBytes - kRingBytes / 64) return lose(heap, weight);
  const StackCopy stack(stack_pointer());
  const uint32_t room_bytes =
      (sizeof(BlockSample) + stack.most_bytes() + alignof(BlockSample) - 1) / alignof(BlockSample) *
      alignof(BlockSample);
  const uint64_t time_ns = monotonic_ns();
  if (std::exchange(thread.pid, heap.pid) != heap.pid) thread.tid = ::syscall(SYS_gettid);
  const size_t slot = remember(heap.blocks, block);
  uint32_t position = 0;
  if (slot == kNoSlot || !reserve(heap, room_bytes, position)) {
    if (slot != kNoSlot) heap.blocks.empty(slot, block);
    return lose(heap, weight);
  }
  auto& sample = *reinterpret_cast<BlockSample*>(heap.ring + position % kRingBytes);
  sample.room_bytes = room_bytes;
  __atomic_store_n(&sample.stamp, begun_stamp(position), __ATOMIC_RELEASE);
  sample.time_ns = time_ns;
  sample.bytes = bytes;
  sample.weight = weight;
  sample.tid = thread.tid;
  sample.slot = slot;
  sample.site = site;
  save_registers(sample.registers);
  sample.stack_bytes = stack.copy_to(&sample + 1);
  __atomic_store_n(&sample.stamp, finished_stamp(position), __ATOMIC_RELEASE);
  charge(heap.sites[site], kSampleCostBytes + stack.most_bytes());
}

// Other libraries may wrap what this one calls, and allocate as they do. So may a signal handler.
class Busy {
 public:
  FLAME_HEAP_INLINE Busy() { store(thread.is_busy, true); }
  FLAME_HEAP_INLINE ~Busy() {
    errno = saved_errno_;
    store(thread.is_busy, false);
  }
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;

 private:
  int saved_errno_ = errno;
};

// So that an agent can find a process that has yet to allocate.
[[gnu::constructor]] void set_up_at_start() {
  const Busy busy;
  set_up();
}

}  // namespace

constinit thread_local ThreadState thread{};

[[gnu::noinline]] void consider(void* block, size_t bytes, size_t site) {
  if (thread.is_busy) return;
  const Busy busy;
  SharedHeap* heap = __atomic_load_n(&process.heap, __ATOMIC_ACQUIRE);
  if (heap == nullptr) heap = set_up();
  if (heap == nullptr || load(heap->is_wanted) == 0) return;

  const uint32_t shift = shift_of(*heap, site);
  size_t weight = thread.sites[site].weigh(bytes, std::min(shift, kLargestShiftOfThread), draw);
  if (block == nullptr || bytes == 0) return;
  weight = thin(weight, site, shift);
  if (weight != 0) record(*heap, reinterpret_cast<uintptr_t>(block), bytes, weight, site);
}

void* count_outermost(uintptr_t first, uintptr_t second, uintptr_t third, Function allocate,
                      size_t bytes, size_t site) {
  if (is_inner_call()) return allocate(first, second, third);
  thread.outer_call = stack_pointer();
  void* block = allocate(first, second, third);
  thread.outer_call = 0;
  if (!passes(site, bytes)) consider(block, bytes, site);
  return block;
}

[[gnu::noinline]] void forget(const void* block) {
  const auto address = reinterpret_cast<uintptr_t>(block);
  BlockTable& blocks = *load(process.blocks);
  const size_t first = first_slot_of(address);
  for (size_t slot = first; slot < first + kSlotsInSet; ++slot) {
    if (load(blocks.slots[slot]) == address) return blocks.empty(slot, address);
  }
}

}  // namespace flame::agent::heap_library
