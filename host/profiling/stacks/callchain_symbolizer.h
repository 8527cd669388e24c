#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "host/profiling/stacks/binary_table.h"
#include "host/profiling/stacks/jit_frames.h"

namespace flame::host::stacks {

// Extends a profile's stacks by a user address at a time. Each step is remembered, so a stack seen
// before costs one lookup a frame, and an address is symbolized once.
class CallchainSymbolizer {
 public:
  CallchainSymbolizer(BinaryTable& binaries, JitFrames& jit, model::ProfileBuilder& builder)
      : binaries_(binaries), jit_(jit), builder_(builder) {}

  // `frames` are innermost first.
  model::StackId push_user(model::StackId caller, uint32_t pid,
                           std::span<const unwind::UnwoundFrame> frames);
  // Call once the builder has renumbered its stacks.
  void forget_stacks();

 private:
  struct Step {
    uint64_t link_address = 0;
    BinaryId binary = 0;
    model::StackId stack = model::kEmptyStack;
  };

  struct TakenStep {
    std::optional<model::StackId> caller;
    Step step;
  };

  struct Address {
    std::vector<model::FrameId> frames;
    bool is_folded = false;  // Then the caller may tell which function it is.
    bool is_outlined = false;
  };

  model::StackId push(model::StackId caller, const unwind::CodeRegion& region,
                      uint64_t link_address);
  model::StackId push_other(model::StackId caller, const unwind::CodeRegion& region,
                            uint64_t link_address);
  model::StackId push_new(model::StackId caller, const unwind::CodeRegion& region,
                          uint64_t link_address);
  model::StackId push_fileless(model::StackId caller, uint32_t pid,
                               const unwind::UnwoundFrame& frame);
  bool is_called_directly(model::StackId caller, const unwind::CodeRegion& region,
                          uint64_t link_address);
  const Address& address_in(BinaryId binary, unwind::RuleSource* rules, uint64_t link_address);
  const std::vector<model::FrameId>& frames_called_by(model::FrameId caller, BinaryId binary,
                                                      uint64_t link_address);
  std::vector<model::FrameId> add_frames(const std::vector<symbolize::SourceFrame>& sources,
                                         BinaryId binary, uint64_t link_address);

  BinaryTable& binaries_;
  JitFrames& jit_;
  model::ProfileBuilder& builder_;
  boost::unordered_flat_map<std::pair<BinaryId, uint64_t>, Address> addresses_;
  // (calling frame and binary, link address), for folded code.
  boost::unordered_flat_map<std::pair<uint64_t, uint64_t>, std::vector<model::FrameId>> called_;
  boost::unordered_flat_map<model::ModuleId, symbolize::Symbolizer*> symbolizers_;
  std::vector<TakenStep> recent_by_depth_;  // A stack mostly begins as the one before it did.
  // By caller. Most have one step only, and a stack's lie side by side.
  std::vector<Step> first_steps_;
  // (caller and binary, link address)
  boost::unordered_flat_map<std::pair<uint64_t, uint64_t>, model::StackId> other_steps_;
};

}  // namespace flame::host::stacks
