#include "agent/record/preload/block_reader.h"

#include <sys/mman.h>

#include <cstring>
#include <utility>

#include "agent/os/system.h"

namespace flame::agent::preload {
namespace {

using heap_library::BlockSample;
using heap_library::kRingBytes;

bool has_valid_room(const BlockSample& sample, uint32_t unread_bytes) {
  return sample.room_bytes >= sizeof sample && sample.room_bytes % alignof(BlockSample) == 0 &&
         sample.room_bytes <= unread_bytes &&
         sample.room_bytes <= sizeof sample + heap_library::kLargestStackBytes;
}

bool is_valid(const BlockSample& sample) {
  constexpr uint64_t kMostBytes = uint64_t{1} << 48;
  return sample.stack_bytes <= sample.room_bytes - sizeof sample && sample.bytes - 1 < kMostBytes &&
         sample.weight - 1 < kMostBytes;
}

}  // namespace

BlockReader::BlockReader(heap_library::SharedHeap& shared, bool is_new) : shared_(shared) {
  if (!is_new) drop_everything();
  heap_library::store(shared_.is_wanted, 1);
}

uint32_t BlockReader::read(uint64_t until_ns, bool has_ended, const Visit& visit) {
  const uint32_t first = tail_;
  const uint32_t head = __atomic_load_n(&shared_.head, __ATOMIC_ACQUIRE) & -alignof(BlockSample);
  while (tail_ != head) {
    const char* place = shared_.ring + tail_ % kRingBytes;
    const uint32_t stamp =
        __atomic_load_n(reinterpret_cast<const uint32_t*>(place), __ATOMIC_ACQUIRE);
    const bool is_finished = stamp == heap_library::finished_stamp(tail_);
    const bool is_in_ring = head - first <= kRingBytes;
    if (!is_finished && !has_ended && is_in_ring) break;
    BlockSample sample;
    std::memcpy(&sample, __builtin_assume_aligned(place, alignof(BlockSample)), sizeof sample);
    if (!is_in_ring || (!is_finished && stamp != heap_library::begun_stamp(tail_)) ||
        !has_valid_room(sample, head - tail_)) {
      ++unreadable_;
      tail_ = head;
      break;
    }
    // In a time namespace, the program's clock may be far ahead.
    if (!has_ended && sample.time_ns > until_ns && sample.time_ns <= os::now_ns()) break;
    // The program never got a block whose sample is unfinished.
    if (is_finished && is_valid(sample)) visit(sample, {place + sizeof sample, sample.stack_bytes});
    unreadable_ += is_finished && !is_valid(sample);
    __atomic_store_n(&shared_.tail, tail_ += sample.room_bytes, __ATOMIC_RELEASE);
  }
  if (tail_ != first) __atomic_store_n(&shared_.tail, tail_, __ATOMIC_RELEASE);
  return std::min(tail_ - first, kRingBytes);
}

BlockReader::Loss BlockReader::take_loss() {
  if (unreadable_ == 0 && heap_library::load(shared_.lost_samples) == 0) return {};
  return {std::exchange(unreadable_, 0) +
              __atomic_exchange_n(&shared_.lost_samples, 0, __ATOMIC_RELAXED),
          __atomic_exchange_n(&shared_.lost_bytes, 0, __ATOMIC_RELAXED)};
}

void BlockReader::drop_everything() {
  tail_ = heap_library::load(shared_.head) & -alignof(BlockSample);
  if (tail_ == 0) return;
  for (size_t slot = 0; slot < heap_library::kBlockSlots; ++slot) stop_following(slot);
  __atomic_store_n(&shared_.tail, tail_, __ATOMIC_RELEASE);
  take_loss();
}

void BlockReader::stop() {
  heap_library::store(shared_.is_wanted, 0);
  drop_everything();
  // Not the filter, which each free still reads.
  const uintptr_t page = os::page_bytes();
  const uintptr_t start = (reinterpret_cast<uintptr_t>(shared_.blocks.slots) | (page - 1)) + 1;
  const uintptr_t end = reinterpret_cast<uintptr_t>(&shared_ + 1) & -page;
  ::madvise(reinterpret_cast<void*>(start), end - start, MADV_REMOVE);
}

}  // namespace flame::agent::preload
