#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "host/profiling/stacks/binary_table.h"
#include "host/profiling/stacks/jit_frames.h"

namespace flame {

// Extends a profile's stacks by a user address at a time. Each step is remembered, so a stack seen
// before costs one lookup a frame, and an address is symbolized once.
class CallchainSymbolizer {
 public:
  CallchainSymbolizer(BinaryTable& binaries, JitFrames& jit, ProfileBuilder& builder)
      : binaries_(binaries), jit_(jit), builder_(builder) {}

  // `frames` are innermost first.
  StackId push_user(StackId caller, uint32_t pid, std::span<const UnwoundFrame> frames);
  // Call once the builder has renumbered its stacks.
  void forget_stacks();

 private:
  struct Step {
    uint64_t link_address = 0;
    BinaryId binary = 0;
    StackId stack = kEmptyStack;
  };

  struct TakenStep {
    std::optional<StackId> caller;
    Step step;
  };

  StackId push(StackId caller, BinaryId binary, uint64_t link_address);
  StackId push_other(StackId caller, BinaryId binary, uint64_t link_address);
  StackId push_new(StackId caller, BinaryId binary, uint64_t link_address);
  StackId push_fileless(StackId caller, uint32_t pid, const UnwoundFrame& frame);
  const std::vector<FrameId>& frames_of(BinaryId binary, uint64_t link_address);

  BinaryTable& binaries_;
  JitFrames& jit_;
  ProfileBuilder& builder_;
  boost::unordered_flat_map<std::pair<BinaryId, uint64_t>, std::vector<FrameId>> frames_at_;
  std::vector<TakenStep> recent_by_depth_;  // A stack mostly begins as the one before it did.
  // By caller. Most have one step only, and a stack's lie side by side.
  std::vector<Step> first_steps_;
  // (caller and binary, link address)
  boost::unordered_flat_map<std::pair<uint64_t, uint64_t>, StackId> other_steps_;
};

}  // namespace flame
