#pragma once

#include <span>

#include "proto/recording.pb.h"
#include "proto/stack_table.h"

namespace flame {

// A stack from the board builds on those before it. This spells each out, so that whatever comes
// after it may skip samples or take them in any order.
class StackExpander {
 public:
  // Takes every sample, in order, with the bytes of damage before it. Returns the sample itself, or
  // a stand-in that is valid until the next call.
  const wire::Sample& expand(const wire::Sample& sample, uint64_t damaged_bytes);

 private:
  StackDecoder decoder_;
  BoardStack stack_;
  wire::Sample expanded_;
  uint64_t damaged_bytes_ = 0;
};

struct ExpandedStack {
  BoardEnd end;
  uint32_t assumption;
  std::span<const BoardFrame> frames;  // Innermost first.
};

// For a sample from a StackExpander that has an unwound_stack.
ExpandedStack expanded_stack(const wire::Sample& sample);

}  // namespace flame
