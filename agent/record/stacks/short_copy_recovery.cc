#include "agent/record/stacks/short_copy_recovery.h"

#include <algorithm>
#include <cstring>

namespace flame::agent::stacks {
namespace {

// An unrolled or vector copy loop loads up to this much before it stores any of it.
constexpr uint64_t kUnstoredBytes = 256;

// Two words of the eight, one of each parity. A stack that ends within a page ends in the kernel's
// arguments or a thread's descriptor, either of which spans many chunks, and one change is enough.
// A change that goes unseen loses bytes, but never admits stale ones.
[[gnu::always_inline]] inline uint32_t checksum_of(const char* chunk) {
  const auto* words = static_cast<const char*>(__builtin_assume_aligned(chunk, sizeof(uint64_t)));
  uint32_t first = 0, sixth = 0;
  std::memcpy(&first, words, sizeof first);
  std::memcpy(&sixth, words + 5 * sizeof(uint64_t), sizeof sixth);
  return first + sixth;
}

}  // namespace

ShortCopyRecovery::ShortCopyRecovery(std::span<const char> ring, uint64_t page_bytes)
    : ring_(ring), page_bytes_(page_bytes), checksums_(ring.size() / kChunkBytes) {}

bool ShortCopyRecovery::has_changed(uint64_t position) const {
  const size_t offset = position & (ring_.size() - 1);
  return checksums_[offset / kChunkBytes] != checksum_of(&ring_[offset]);
}

void ShortCopyRecovery::on_record(uint64_t position, uint64_t bytes) {
  if (kernel_ == Kernel::kCountsExactly) return;
  size_t first = (position & (ring_.size() - 1)) / kChunkBytes;
  size_t left = (position % kChunkBytes + bytes + kChunkBytes - 1) / kChunkBytes;
  for (; left != 0; first = 0) {
    const size_t count = std::min(left, checksums_.size() - first);
    const char* chunk = &ring_[first * kChunkBytes];
    uint32_t* checksum = &checksums_[first];
    const uint32_t* const end = checksum + count;
#pragma GCC unroll 8
    for (; checksum != end; ++checksum, chunk += kChunkBytes) *checksum = checksum_of(chunk);
    left -= count;
  }
}

// A count that leaves out a whole piece ends where a piece of the ring does.
void ShortCopyRecovery::learn_from(const Copy& copy) {
  if (copy.counted_bytes == 0 || copy.counted_bytes >= copy.area_bytes) return;
  const uint64_t end = copy.position + copy.counted_bytes;
  if (end % page_bytes_ != 0) {
    kernel_ = Kernel::kCountsExactly;
    checksums_ = {};
  } else if ((end & (ring_.size() - 1)) != 0) {
    kernel_ = Kernel::kLosesUpToAPage;
  }
}

uint64_t ShortCopyRecovery::end_of_page(uint64_t address) const {
  return (address | (page_bytes_ - 1)) + 1;
}

uint64_t ShortCopyRecovery::bytes_to_end_of_page(const Copy& copy, uint64_t offset) const {
  return end_of_page(copy.stack_pointer + offset) - copy.stack_pointer;
}

// A piece of one page can fault only at its start or where it meets the stack's next page.
uint64_t ShortCopyRecovery::most_written_bytes(const Copy& copy) const {
  if (kernel_ != Kernel::kLosesUpToAPage) return copy.area_bytes;
  const uint64_t piece_end = end_of_page(copy.position + copy.counted_bytes) - copy.position;
  return std::min({copy.area_bytes, piece_end, bytes_to_end_of_page(copy, copy.counted_bytes)});
}

// Any one byte proves that its page of the stack was there, so each page needs one changed chunk.
uint64_t ShortCopyRecovery::proven_bytes(const Copy& copy, uint64_t most_bytes) const {
  const auto through_page_of = [&](uint64_t offset) {
    const uint64_t bytes = bytes_to_end_of_page(copy, offset);
    return std::min(bytes - std::min(bytes, kUnstoredBytes), most_bytes);
  };
  uint64_t proven = copy.counted_bytes;
  uint64_t offset = 0;
  if (proven != 0) {
    offset = bytes_to_end_of_page(copy, proven - 1);
    proven = std::max(proven, through_page_of(proven - 1));
  }
  while (true) {
    offset += -(copy.position + offset) % kChunkBytes;
    // A chunk that reaches outside the area has changed for other reasons.
    if (offset >= most_bytes || offset + kChunkBytes > copy.area_bytes) return proven;
    if (has_changed(copy.position + offset)) {
      proven = std::max(offset + sizeof(uint64_t), through_page_of(offset));
      offset = bytes_to_end_of_page(copy, offset);
    } else {
      offset += kChunkBytes;
    }
  }
}

uint64_t ShortCopyRecovery::on_sample(uint64_t position, uint64_t bytes, const Copy& copy) {
  if (kernel_ != Kernel::kCountsExactly) learn_from(copy);
  if (kernel_ == Kernel::kCountsExactly) return copy.counted_bytes;

  const uint64_t most_bytes = most_written_bytes(copy);
  const uint64_t proven = proven_bytes(copy, most_bytes);
  on_record(position, copy.position + most_bytes - position);
  const uint64_t area_end = copy.position + copy.area_bytes;
  on_record(area_end, position + bytes - area_end);
  return proven;
}

}  // namespace flame::agent::stacks
