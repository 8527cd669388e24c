#include "agent/perf/ring.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "agent/os/system.h"
#include "agent/perf/perf_records.h"
#include "agent/perf/word_at.h"
#include "common/base/error.h"

namespace flame::agent::perf {
namespace {

// A sample starts with header, identifier, ip, pid and tid, time. Other records end with pid and
// tid, time, cpu, identifier.
constexpr size_t kSampleTimeOffset = 32;
constexpr size_t kTimeFromEnd = 24;
constexpr size_t kSmallestRecordBytes = 40;
constexpr size_t kAsideOverheadBytes = 112;

}  // namespace

Ring Ring::follower() const {
  Ring follower(control_, data_);
  follower.gives_room_back_ = false;
  return follower;
}

void Ring::refresh() {
  // A 32-bit kernel's count wraps at 4 GiB, which is more than any ring holds.
  const uint64_t written = __atomic_load_n(&control_->data_head, __ATOMIC_ACQUIRE);
  const uint64_t head = tail_ + static_cast<uint32_t>(written - tail_);
  if (head != head_) {
    room_at_last_write_ = data_.size() - (head - tail_);
    if (inspector_ != nullptr) inspector_->inspect_new_records();
  }
  head_ = head;
  look_at_front();
}

RingRecord Ring::front() {
  return aside_.empty() ? front_in_ring(unwrapped_) : aside_.front().record;
}

void Ring::pop() {
  if (aside_.empty()) return pop_from_ring();
  aside_bytes_ -= aside_.front().body.size() + kAsideOverheadBytes;
  aside_.pop_front();
}

void Ring::set_aside(size_t max_bytes, const Shrink& shrink) {
  std::string buffer;
  for (refresh(); front_time_ns_ && aside_bytes_ < max_bytes; pop_from_ring()) {
    const RingRecord record = front_in_ring(buffer);
    Aside& aside = aside_.emplace_back(Aside{record, shrink(record)});
    aside.record.body = aside.body;
    if (record.repair != nullptr) aside.repair = std::make_shared<StackRepair>(*record.repair);
    aside.record.repair = aside.repair.get();
    aside_bytes_ += aside.body.size() + kAsideOverheadBytes;
  }
}

RingRecord Ring::front_in_ring(std::string& buffer) const {
  const uint64_t position = tail_ + sizeof front_header_;
  const size_t bytes = front_header_.size - sizeof front_header_;
  const size_t offset = position & (data_.size() - 1);
  const char* body = data_.data() + offset;
  if (offset + bytes > data_.size() || front_header_.type == PERF_RECORD_MMAP2) {
    // Never shrunk, since growing it again would fill it with zeros.
    buffer.resize(std::max(buffer.size(), bytes));
    copy_out(position, buffer.data(), bytes);
    body = buffer.data();
  }
  const bool is_inspected = inspector_ != nullptr && front_header_.type == PERF_RECORD_SAMPLE;
  return {front_header_.type,
          front_header_.misc,
          front_time_ns_.value_or(0),
          {body, bytes},
          tail_,
          is_inspected ? inspector_->repair_at(tail_) : nullptr};
}

void Ring::pop_from_ring() {
  tail_ += front_header_.size;
  if (gives_room_back_) __atomic_store_n(&control_->data_tail, tail_, __ATOMIC_RELEASE);
  look_at_front();
}

void Ring::copy_out(uint64_t position, void* out, size_t bytes) const {
  const size_t offset = position & (data_.size() - 1);
  const size_t first = std::min(bytes, data_.size() - offset);
  std::memcpy(out, data_.data() + offset, first);
  std::memcpy(static_cast<char*>(out) + first, data_.data(), bytes - first);
}

[[gnu::always_inline]] inline uint64_t Ring::word_in_ring(uint64_t position) const {
  const size_t offset = position & (data_.size() - 1);
  if (offset + sizeof(uint64_t) <= data_.size()) return word_at(&data_[offset]);
  uint64_t word = 0;
  copy_out(position, &word, sizeof word);
  return word;
}

void Ring::look_at_front() {
  front_time_ns_.reset();
  if (tail_ == head_) return;
  front_header_ = std::bit_cast<perf_event_header>(word_in_ring(tail_));
  const size_t bytes = front_header_.size;
  if (bytes < kSmallestRecordBytes || bytes > std::min<uint64_t>(head_ - tail_, data_.size())) {
    throw base::Error("the kernel wrote a perf record of impossible size " + std::to_string(bytes));
  }
  const bool is_sample = front_header_.type == PERF_RECORD_SAMPLE;
  front_time_ns_ = word_in_ring(tail_ + (is_sample ? kSampleTimeOffset : bytes - kTimeFromEnd));
}

void merge_rings(std::span<Ring> rings, uint64_t until_ns,
                 const std::function<void(const RingRecord&)>& visit) {
  for (Ring& ring : rings) ring.refresh();
  while (true) {
    Ring* earliest = nullptr;
    uint64_t earliest_ns = until_ns;
    for (Ring& ring : rings) {
      const std::optional<uint64_t> time_ns = ring.front_time_ns();
      if (!time_ns || *time_ns > earliest_ns) continue;
      earliest = &ring;
      earliest_ns = *time_ns;
    }
    if (earliest == nullptr) return;
    visit(earliest->front());
    earliest->pop();
  }
}

std::optional<RingMemory> RingMemory::map(int event_fd, size_t data_bytes) {
  const size_t bytes = os::page_bytes() + data_bytes;
  void* address = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, event_fd, 0);
  if (address == MAP_FAILED) return std::nullopt;
  return RingMemory(static_cast<char*>(address), bytes);
}

Ring RingMemory::reader() const {
  return {reinterpret_cast<perf_event_mmap_page*>(memory_.get()),
          {memory_.get() + os::page_bytes(), memory_.get_deleter().bytes - os::page_bytes()}};
}

void RingMemory::Unmap::operator()(char* address) const {
  ::munmap(address, bytes);
}

}  // namespace flame::agent::perf
