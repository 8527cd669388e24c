#include "agent/record/spans/span_memory.h"

#include <algorithm>
#include <cstring>

namespace flame::agent::spans {
namespace {

constexpr uint32_t kSlots = FLAME_SPAN_SLOTS_;

}  // namespace

SpanRingReader::SpanRingReader(const flame_span_ring_& ring, bool is_new) : ring_(&ring) {
  if (!is_new) tail_ = __atomic_load_n(&ring.head, __ATOMIC_RELAXED);
  tail_ -= std::min(tail_, kSlots / 2);
}

uint32_t SpanRingReader::read(uint64_t until, const Visit& visit) {
  const uint32_t head = __atomic_load_n(&ring_->head, __ATOMIC_ACQUIRE);
  const uint32_t written = head - tail_;
  std::erase_if(postponed_, [&](uint32_t position) {
    const bool is_overwritten = written >= kSlots || head - position > kSlots;
    lost_ += is_overwritten;
    return is_overwritten || read_slot(position, until, visit);
  });
  lost_ += written - std::min(written, kSlots);
  for (tail_ = head - std::min(written, kSlots); tail_ != head; ++tail_) {
    if (!read_slot(tail_, until, visit)) postponed_.push_back(tail_);
  }
  return written;
}

// Returns false to be asked again.
bool SpanRingReader::read_slot(uint32_t position, uint64_t until, const Visit& visit) {
  const flame_span_slot_& shared = ring_->slots[position % kSlots];
  const uint32_t stamp = 2 * position + 2;
  if (__atomic_load_n(&shared.stamp, __ATOMIC_ACQUIRE) != stamp) return false;
  flame_span_slot_ slot;
  std::memcpy(&slot, &shared, sizeof slot);
  __atomic_thread_fence(__ATOMIC_ACQUIRE);
  if (__atomic_load_n(&shared.stamp, __ATOMIC_RELAXED) != stamp || slot.end > until) return false;
  if (slot.end < slot.start) {
    ++lost_;
    return true;
  }
  char* const name_end = std::ranges::find(slot.name, '\0');
  std::replace_if(
      slot.name, name_end, [](unsigned char letter) { return letter < ' ' || letter == 0x7f; },
      '?');
  const std::string_view name(slot.name, name_end);
  visit({slot.tid, slot.start, slot.end, name.empty() ? "[unnamed]" : name});
  return true;
}

}  // namespace flame::agent::spans
