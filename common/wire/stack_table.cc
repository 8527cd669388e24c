#include "common/wire/stack_table.h"

#include <algorithm>

namespace flame::wire {
namespace {

constexpr uint64_t kEndMask = 15;
constexpr uint64_t kStartsAgain = 16;
constexpr int kAssumptionShift = 5;
constexpr uint64_t kNewFrame = 0;

constexpr int kFrameSlotBits = 16;
constexpr int kNodeSlotBits = 17;
// A node's slot holds its parent, its frame's number and its own, from the top.
constexpr int kFieldBits = 20;
constexpr uint64_t kFieldMask = (1 << kFieldBits) - 1;

size_t first_slot(uint64_t key, int bits) {
  return key * 0x9e3779b97f4a7c15 >> (64 - bits);
}

uint64_t node_key(uint64_t parent, uint32_t frame_number) {
  return parent << kFieldBits | frame_number;
}

uint64_t zigzag(uint64_t distance) {
  return distance << 1 ^ (0 - (distance >> 63));
}

uint64_t from_zigzag(uint64_t number) {
  return number >> 1 ^ (0 - (number & 1));
}

}  // namespace

StackEncoder::StackEncoder() : frame_numbers_(1 << kFrameSlotBits), nodes_(1 << kNodeSlotBits) {
  frames_.reserve(kMaxListedFrames);
}

uint16_t& StackEncoder::slot_of_frame(BoardFrame frame) {
  for (size_t at = first_slot(frame, kFrameSlotBits);; ++at) {
    uint16_t& slot = frame_numbers_[at % (1 << kFrameSlotBits)];
    if (slot == 0 || frames_[slot - 1] == frame) return slot;
  }
}

uint64_t& StackEncoder::slot_of_node(uint32_t parent, uint32_t frame_number) {
  const uint64_t key = node_key(parent, frame_number);
  for (size_t at = first_slot(key, kNodeSlotBits);; ++at) {
    uint64_t& slot = nodes_[at % (1 << kNodeSlotBits)];
    if (slot == 0 || slot >> kFieldBits == key) return slot;
  }
}

const std::vector<uint64_t>& StackEncoder::encode(const BoardStack& stack) {
  size_t left = stack.frames.size();
  if (node_count_ + left > kMaxStackNodes || frames_.size() + left > kMaxListedFrames ||
      stack_count_ == kMaxStacksPerTree) {
    std::ranges::fill(frame_numbers_, 0);
    std::ranges::fill(nodes_, 0);
    frames_.clear();
    node_count_ = stack_count_ = 0;
  }
  uint32_t node = 0;
  BoardFrame before = 0;
  for (; left > 0; --left) {
    const uint64_t child = slot_of_node(node, slot_of_frame(stack.frames[left - 1]));
    if (child == 0) break;
    node = child & kFieldMask;
    before = stack.frames[left - 1];
  }
  encoded_.clear();
  encoded_.push_back(static_cast<uint64_t>(stack.end) | (stack_count_++ == 0 ? kStartsAgain : 0) |
                     uint64_t{stack.assumption} << kAssumptionShift);
  encoded_.push_back(node);
  for (; left > 0; --left) {
    const BoardFrame frame = stack.frames[left - 1];
    uint16_t& number = slot_of_frame(frame);
    encoded_.push_back(number);
    if (number == kNewFrame) {
      encoded_.push_back(zigzag(frame - before));
      frames_.push_back(frame);
      number = frames_.size();
    }
    slot_of_node(node, number) = node_key(node, number) << kFieldBits | (node_count_ + 1);
    node = ++node_count_;
    before = frame;
  }
  return encoded_;
}

bool StackDecoder::extend(std::span<const uint64_t> encoded, uint32_t& node) {
  if (encoded.size() < 2 || (encoded[0] & kEndMask) >= static_cast<uint64_t>(BoardEnd::kLost)) {
    return false;
  }
  if ((encoded[0] & kStartsAgain) != 0) {
    nodes_.assign(1, {});
    frames_.clear();
    in_step_ = true;
  }
  if (!in_step_ || encoded[1] >= nodes_.size()) return false;
  node = encoded[1];
  for (size_t at = 2; at < encoded.size(); ++at) {
    uint64_t number = encoded[at];
    if (number == kNewFrame) {
      if (++at == encoded.size()) return false;
      frames_.push_back(nodes_[node].frame + from_zigzag(encoded[at]));
      number = frames_.size();
    }
    if (number > frames_.size() || nodes_.size() > kMaxStackNodes) return false;
    nodes_.push_back({frames_[number - 1], node});
    node = nodes_.size() - 1;
  }
  return true;
}

void StackDecoder::decode(std::span<const uint64_t> encoded, BoardStack& stack) {
  stack.frames.clear();
  uint32_t node = 0;
  in_step_ = extend(encoded, node);
  for (; node != 0 && stack.frames.size() < BoardStack::kMaxFrames; node = nodes_[node].parent) {
    stack.frames.push_back(nodes_[node].frame);
  }
  if (!in_step_ || node != 0) {
    stack = {.end = BoardEnd::kLost};
    return;
  }
  stack.end = static_cast<BoardEnd>(encoded[0] & kEndMask);
  stack.assumption = encoded[0] >> kAssumptionShift;
}

}  // namespace flame::wire
