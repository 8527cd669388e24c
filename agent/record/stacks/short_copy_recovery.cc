#include "agent/record/stacks/short_copy_recovery.h"

#include <algorithm>
#include <cstring>

namespace flame::agent::stacks {
namespace {

// An unrolled or vector copy loop loads up to this much before it stores any of it.
constexpr uint64_t kUnstoredBytes = 256;

}  // namespace

ShortCopyRecovery::ShortCopyRecovery(std::span<const char> ring, uint64_t page_bytes)
    : ring_(ring), page_bytes_(page_bytes), checksums_(ring.size() / kChunkBytes) {}

// A checksum collision only hides a change, which loses bytes but never admits stale ones.
bool ShortCopyRecovery::update(uint64_t position) {
  const size_t offset = position & (ring_.size() - 1);
  const auto* chunk = static_cast<const char*>(__builtin_assume_aligned(&ring_[offset], 8));
  uint64_t sum = 0;
#pragma GCC unroll 8
  for (size_t at = 0; at < kChunkBytes; at += sizeof sum) {
    uint64_t word = 0;
    std::memcpy(&word, chunk + at, sizeof word);
    sum += word;
  }
  const auto checksum = static_cast<uint32_t>(sum + (sum >> 32));
  uint32_t& known = checksums_[offset / kChunkBytes];
  const bool has_changed = known != checksum;
  known = checksum;
  return has_changed;
}

void ShortCopyRecovery::on_record(uint64_t position, uint64_t bytes) {
  if (kernel_ == Kernel::kCountsExactly) return;
  for (uint64_t at = position - position % kChunkBytes; at < position + bytes; at += kChunkBytes) {
    update(at);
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

uint64_t ShortCopyRecovery::on_sample(uint64_t position, uint64_t bytes, const Copy& copy) {
  if (kernel_ != Kernel::kCountsExactly) learn_from(copy);
  if (kernel_ == Kernel::kCountsExactly) return copy.counted_bytes;

  const uint64_t area_end = copy.position + copy.area_bytes;
  const uint64_t counted_end = copy.position + std::min(copy.counted_bytes, copy.area_bytes);
  const uint64_t piece_end = kernel_ == Kernel::kLosesUpToAPage
                                 ? std::min(area_end, (counted_end | (page_bytes_ - 1)) + 1)
                                 : area_end;
  // A chunk that reaches outside the area has changed for other reasons.
  uint64_t last_changed = 0;
  for (uint64_t at = position - position % kChunkBytes; at < piece_end; at += kChunkBytes) {
    if (update(at) && at >= copy.position && at + kChunkBytes <= area_end) last_changed = at;
  }
  on_record(area_end, position + bytes - area_end);
  if (last_changed == 0) return copy.counted_bytes;

  // The chunk's first word was copied, so its page of the stack was there.
  const uint64_t address = copy.stack_pointer + (last_changed - copy.position);
  const uint64_t page_end = (address | (page_bytes_ - 1)) + 1;
  const uint64_t proven = std::max(address + sizeof(uint64_t), page_end - kUnstoredBytes);
  return std::max(copy.counted_bytes,
                  std::min(proven - copy.stack_pointer, piece_end - copy.position));
}

}  // namespace flame::agent::stacks
