#include "host/profiling/stacks/callchain_symbolizer.h"

namespace flame::host::stacks {

inline model::StackId CallchainSymbolizer::push(model::StackId caller, BinaryId binary,
                                                uint64_t link_address) {
  if (caller >= first_steps_.size()) first_steps_.resize(caller + size_t{1024});
  Step& first = first_steps_[caller];
  if (first.stack == model::kEmptyStack) {
    first = {link_address, binary, push_new(caller, binary, link_address)};
  }
  const bool is_first = first.link_address == link_address && first.binary == binary;
  return is_first ? first.stack : push_other(caller, binary, link_address);
}

model::StackId CallchainSymbolizer::push_other(model::StackId caller, BinaryId binary,
                                               uint64_t link_address) {
  const auto [step, is_new] =
      other_steps_.try_emplace({uint64_t{caller} << 32 | binary, link_address});
  if (is_new) step->second = push_new(caller, binary, link_address);
  return step->second;
}

model::StackId CallchainSymbolizer::push_new(model::StackId caller, BinaryId binary,
                                             uint64_t link_address) {
  model::StackId stack = caller;
  for (const model::FrameId frame : frames_of(binary, link_address))
    stack = builder_.stack(stack, frame);
  return stack;
}

const std::vector<model::FrameId>& CallchainSymbolizer::frames_of(BinaryId binary,
                                                                  uint64_t link_address) {
  const auto [known, is_new] = frames_at_.try_emplace({binary, link_address});
  std::vector<model::FrameId>& frames = known->second;
  if (!is_new) return frames;
  const BinaryTable::Entry& entry = binaries_.resolved(binary);
  model::Frame place{.module = entry.module, .link_address = link_address};
  for (const symbolize::SourceFrame& source : binaries_.symbolize(binary, link_address)) {
    frames.push_back(add_frame(builder_, source, place));
  }
  if (frames.empty()) {
    place.kind = model::FunctionKind::kUnnamed;
    frames.push_back(
        add_frame(builder_, {unnamed_function(entry.board.path, link_address)}, place));
  }
  return frames;
}

// Such code differs between processes and changes with time, so its steps are not remembered.
model::StackId CallchainSymbolizer::push_fileless(model::StackId caller, uint32_t pid,
                                                  const unwind::UnwoundFrame& frame) {
  const uint64_t address = frame.lookup_address;
  if (const auto named = jit_.named_frame(pid, address)) return builder_.stack(caller, *named);
  const BinaryId binary = frame.region ? frame.region->tag : binaries_.fileless();
  const uint64_t link_address = address - (frame.region ? frame.region->load_bias : 0);
  const model::Frame unnamed = builder_.profile().frames[frames_of(binary, link_address).front()];
  return builder_.stack(caller, jit_.unnamed_frame(pid, address, unnamed));
}

void CallchainSymbolizer::forget_stacks() {
  recent_by_depth_.clear();
  first_steps_.clear();
  other_steps_.clear();
}

model::StackId CallchainSymbolizer::push_user(model::StackId caller, uint32_t pid,
                                              std::span<const unwind::UnwoundFrame> frames) {
  if (recent_by_depth_.size() < frames.size()) recent_by_depth_.resize(frames.size());
  model::StackId stack = caller;
  for (size_t depth = 0; depth < frames.size(); ++depth) {
    const unwind::UnwoundFrame& frame = frames[frames.size() - 1 - depth];
    const unwind::CodeRegion* region = frame.region;
    auto& [from, step] = recent_by_depth_[depth];
    if (region != nullptr && from == stack && step.binary == region->tag &&
        step.link_address == frame.lookup_address - region->load_bias) {
      stack = step.stack;
    } else if (region != nullptr && binaries_.is_identified(region->tag)) {
      const uint64_t link_address = frame.lookup_address - region->load_bias;
      from = stack;
      stack = push(stack, region->tag, link_address);
      step = {link_address, region->tag, stack};
    } else {
      stack = push_fileless(stack, pid, frame);
    }
  }
  return stack;
}

}  // namespace flame::host::stacks
