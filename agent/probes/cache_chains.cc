#include "agent/probes/cache_chains.h"

#include <algorithm>
#include <new>
#include <numeric>

namespace flame::agent::probes {
namespace {

constexpr size_t kSlotsPerPoll = 4096;

std::vector<uint32_t> shuffled_indices(size_t count, ChainRandom& random) {
  std::vector<uint32_t> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  std::shuffle(indices.begin(), indices.end(), random);
  return indices;
}

}  // namespace

void Chain::append(std::byte* address) {
  if (length_ % kSlotsPerPoll == 0) poll_();
  Slot* slot = new (address) Slot{first_, length_++};
  if (first_ == nullptr) cursor_ = first_ = last_ = slot;
  last_->next = slot;
  last_ = slot;
}

bool Chain::is_single_cycle() const {
  const Slot* slot = first_;
  for (size_t position = 0; position < length_; ++position, slot = slot->next) {
    if (position % kSlotsPerPoll == 0) poll_();
    if (slot->position != position) return false;
  }
  return slot == first_;
}

bool Chain::chase(uint64_t strides) {
  const Slot* slot = cursor_;
  for (uint64_t stride = 0; stride < strides; ++stride) {
#pragma GCC unroll 128
    for (uint64_t load = 0; load < kLoadsPerStride; ++load) slot = slot->next;
  }
  cursor_ = slot;
  loads_ += strides * kLoadsPerStride;
  return slot->position == loads_ % length_;
}

void link_lines(Chain& chain, std::byte* memory, size_t bytes, ChainRandom& random) {
  constexpr size_t kPageBytes = 4096;
  constexpr size_t kGroupPages = 8;  // The smallest TLBs hold ten.
  // A visit to a page takes only some of its lines, so what a prefetcher fetches beside them is
  // gone before it is wanted.
  constexpr size_t kVisits = 8;
  constexpr size_t kLinesPerPage = kPageBytes / kSlotSpacingBytes;
  const std::vector<uint32_t> pages = shuffled_indices((bytes - 1) / kPageBytes + 1, random);
  const std::vector<uint32_t> lines = shuffled_indices(kLinesPerPage, random);
  std::vector<size_t> offsets;
  for (size_t visit = 0; visit < kVisits; ++visit) {
    for (size_t group = 0; group < pages.size(); group += kGroupPages) {
      offsets.clear();
      for (size_t p = group; p < std::min(group + kGroupPages, pages.size()); ++p) {
        for (size_t l = visit; l < kLinesPerPage; l += kVisits) {
          const size_t line = lines[l] ^ (p % kLinesPerPage);  // No two pages alike.
          const size_t offset = pages[p] * kPageBytes + line * kSlotSpacingBytes;
          if (offset < bytes) offsets.push_back(offset);
        }
      }
      std::shuffle(offsets.begin(), offsets.end(), random);
      for (const size_t offset : offsets) chain.append(memory + offset);
    }
  }
}

void link_pairs(Chain& chain, std::byte* memory, size_t bytes, size_t distance_bytes,
                ChainRandom& random) {
  for (const size_t block : shuffled_indices(bytes / kPairBlockBytes, random)) {
    // In either order, so that no prefetcher learns the distance.
    const size_t first = random() % 2 * distance_bytes;
    chain.append(memory + block * kPairBlockBytes + first);
    chain.append(memory + block * kPairBlockBytes + (first ^ distance_bytes));
  }
}

void link_spread(Chain& chain, std::byte* memory, size_t count, size_t stride_bytes,
                 ChainRandom& random) {
  const size_t lines = stride_bytes / kSlotSpacingBytes;
  for (const size_t i : shuffled_indices(count, random)) {
    chain.append(memory + i * stride_bytes + (i + i / lines) % lines * kSlotSpacingBytes);
  }
}

}  // namespace flame::agent::probes
