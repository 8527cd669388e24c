#include "host/profiling/import/flame/sample_stack_list.h"

#include <utility>

#include "proto/analysis.pb.h"

namespace flame::host::flame_file {

void SampleStackListWriter::add(StoredStackId stack) {
  if (const std::optional<uint32_t> checksum = std::exchange(unlisted_packet_, std::nullopt)) {
    analysis_.add_packet_checksum(*checksum);
    analysis_.add_packet_samples(0);
  }
  ++*analysis_.mutable_packet_samples()->rbegin();
  if (stack == newest_ + 1) {
    newest_ = stack;
    analysis_.add_sample_stack(kNextNewStack);
  } else {
    analysis_.add_sample_stack(stack == kNoStoredStack ? 0 : stack + 1);
  }
}

SampleStackList::SampleStackList(const wire::Analysis& analysis) {
  StoredStackId newest = kNoStoredStack;
  stacks_.reserve(analysis.sample_stack_size());
  for (const uint32_t value : analysis.sample_stack()) {
    stacks_.push_back(value == kNextNewStack ? ++newest : std::max(value, 1U) - 1);
  }
  for (int index = 0; index < analysis.packet_checksum_size(); ++index) {
    const size_t first = packets_.empty() ? 0 : packets_.back().end;
    packets_.push_back(
        {analysis.packet_checksum(index), first, first + analysis.packet_samples(index)});
  }
}

SampleStackList::Packet SampleStackList::find(uint32_t checksum) {
  if (next_packet_ == packets_.size() || packets_[next_packet_].checksum != checksum) {
    if (by_checksum_.empty()) {
      for (size_t index = 0; index < packets_.size(); ++index) {
        const auto [known, is_new] = by_checksum_.try_emplace(packets_[index].checksum, index);
        if (!is_new) known->second.reset();
      }
    }
    const auto known = by_checksum_.find(checksum);
    if (known == by_checksum_.end() || !known->second) return {};
    next_packet_ = *known->second;
  }
  return packets_[next_packet_++];
}

StoredStackId SampleStackList::next() {
  if (const std::optional<uint32_t> checksum = std::exchange(unsought_packet_, std::nullopt)) {
    in_hand_ = find(*checksum);
  }
  return in_hand_.next < in_hand_.end ? stacks_[in_hand_.next++] : kNoStoredStack;
}

}  // namespace flame::host::flame_file
