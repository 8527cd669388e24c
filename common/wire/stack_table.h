#pragma once

// How Sample.unwound_stack encodes a stack that the board unwound. Both ends keep a tree of the
// stacks so far and a list of the frames in them, so that nothing is sent twice:
//
//   head   bits 0-3 BoardEnd; bit 4, empty tree and list first; the rest, BoardStack.assumption
//   node   the part of the stack that the tree already has; 0 for none
//   ...    the other frames, outermost first. Each makes the next node, counting from 1.
//          N is the list's Nth frame. 0 adds one to the list: the next number is its zigzag
//          distance from the frame before it in the stack, or from 0.

#include <cstdint>
#include <span>
#include <vector>

namespace flame::wire {

// Why a stack has no more frames. The numbers are stored.
enum class BoardEnd : uint8_t {
  kRoot = 0,
  kNoTable = 1,
  kBadTable = 2,  // It cannot be used, or led to no code.
  kCopyTooSmall = 3,
  kCopyCameShort = 4,
  kNoFile = 5,  // Or none that can still be read.
  kTooDeep = 6,
  kNoRegisters = 7,
  kOtherArch = 8,
  kLost = 9,  // Never sent: the part of the tree that it needs was in a damaged chunk.
};

// A runtime address, doubled, plus one if it is a return address.
using BoardFrame = uint64_t;
constexpr BoardFrame board_frame(uint64_t address, bool is_return) {
  return address << 1 | (is_return ? 1 : 0);
}
constexpr uint64_t address_of(BoardFrame frame) {
  return static_cast<int64_t>(frame) >> 1;
}
constexpr bool is_return(BoardFrame frame) {
  return (frame & 1) != 0;
}

struct BoardStack {
  static constexpr size_t kMaxFrames = 16384;
  // .ARM.exidx is true only where a function makes a call. If it was used to leave the sampled
  // function, `assumption` says what it took for granted, which the host must check in the code.
  static constexpr uint32_t kAssumesFramePointer = 1;
  static constexpr uint32_t kAssumesFrameBytes = 2;  // Plus the bytes.

  std::vector<BoardFrame> frames;  // Innermost first.
  BoardEnd end = BoardEnd::kRoot;
  uint32_t assumption = 0;

  bool operator==(const BoardStack&) const = default;
};

// Release 06299a3 put this notice in its recordings for the hosts before it. It is not shown.
inline constexpr const char* kHostTooOldNotice = "host-too-old";

// Tree and list start again when either is full, and after so many stacks.
inline constexpr size_t kMaxStackNodes = 96 << 10;
inline constexpr size_t kMaxListedFrames = 32 << 10;
inline constexpr size_t kMaxStacksPerTree = 32 << 10;

class StackEncoder {
 public:
  StackEncoder();

  // Valid until the next call. It must be sent, since later stacks build on it.
  const std::vector<uint64_t>& encode(const BoardStack& stack);
  // The next stack builds on none before it.
  void start_again() { stack_count_ = kMaxStacksPerTree; }

 private:
  uint16_t& slot_of_frame(BoardFrame frame);
  uint64_t& slot_of_node(uint32_t parent, uint32_t frame_number);

  // Hash tables with linear probing, in which 0 is free.
  std::vector<uint16_t> frame_numbers_;
  std::vector<uint64_t> nodes_;
  std::vector<BoardFrame> frames_;
  uint32_t node_count_ = 0;
  uint32_t stack_count_ = 0;  // Sent since the tree was empty.
  std::vector<uint64_t> encoded_;
};

class StackDecoder {
 public:
  // Pass it every stack that was sent, in order. An invalid one ends in kLost, as do those after it
  // until the tree starts again.
  void decode(std::span<const uint64_t> encoded, BoardStack& stack);
  // Call when stacks may have been missed.
  void lose_step() { in_step_ = false; }

 private:
  struct Node {
    BoardFrame frame = 0;
    uint32_t parent = 0;
  };

  bool extend(std::span<const uint64_t> encoded, uint32_t& node);

  std::vector<Node> nodes_;
  std::vector<BoardFrame> frames_;
  bool in_step_ = false;
};

}  // namespace flame::wire
