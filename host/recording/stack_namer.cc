#include "host/recording/stack_namer.h"

#include <fmt/format.h>

#include <boost/unordered/unordered_flat_map.hpp>
#include <optional>

#include "host/recording/jit_frames.h"
#include "host/recording/kernel_frames.h"
#include "host/support/file_name.h"

namespace flame {
namespace {

std::string unnamed_function(std::string_view module_path, uint64_t link_address) {
  return fmt::format("{}+{:#x}", file_name_of(module_path), link_address);
}

}  // namespace

struct StackNamer::State {
  struct Step {
    uint64_t link_address = 0;
    uint32_t tag = 0;
    StackId stack = kEmptyStack;
  };

  struct TakenStep {
    std::optional<StackId> caller;
    Step step;
  };

  StackId push(StackId caller, uint32_t tag, uint64_t link_address);
  StackId push_other(StackId caller, uint32_t tag, uint64_t link_address);
  StackId push_new(StackId caller, uint32_t tag, uint64_t link_address);
  std::vector<FrameId> user_frames(uint32_t tag, uint64_t link_address);
  const std::vector<FrameId>& frames_of(uint32_t tag, uint64_t link_address);
  StackId push_fileless(StackId caller, uint32_t pid, uint64_t address, uint32_t tag,
                        uint64_t link_address);

  BinaryTable& binaries;
  ProfileBuilder& builder;
  KernelFrames kernel{binaries.finder(), builder};
  JitFrames jit{builder};
  boost::unordered_flat_map<std::pair<uint32_t, uint64_t>, std::vector<FrameId>> frames_at;
  std::vector<TakenStep> recent_by_depth;  // A stack mostly begins as the one before it did.
  // By caller. Most have one step only, and a stack's lie side by side.
  std::vector<Step> first_steps;
  // (caller and tag, link address)
  boost::unordered_flat_map<std::pair<uint64_t, uint64_t>, StackId> other_steps;
};

inline StackId StackNamer::State::push(StackId caller, uint32_t tag, uint64_t link_address) {
  if (caller >= first_steps.size()) first_steps.resize(caller + size_t{1024});
  Step& first = first_steps[caller];
  if (first.stack == kEmptyStack) first = {link_address, tag, push_new(caller, tag, link_address)};
  const bool is_first = first.link_address == link_address && first.tag == tag;
  return is_first ? first.stack : push_other(caller, tag, link_address);
}

StackId StackNamer::State::push_other(StackId caller, uint32_t tag, uint64_t link_address) {
  const auto [step, is_new] = other_steps.try_emplace({uint64_t{caller} << 32 | tag, link_address});
  if (is_new) step->second = push_new(caller, tag, link_address);
  return step->second;
}

StackId StackNamer::State::push_new(StackId caller, uint32_t tag, uint64_t link_address) {
  StackId stack = caller;
  for (const FrameId frame : frames_of(tag, link_address)) stack = builder.stack(stack, frame);
  return stack;
}

const std::vector<FrameId>& StackNamer::State::frames_of(uint32_t tag, uint64_t link_address) {
  const auto [place, is_new] = frames_at.try_emplace({tag, link_address});
  if (is_new) place->second = user_frames(tag, link_address);
  return place->second;
}

std::vector<FrameId> StackNamer::State::user_frames(uint32_t tag, uint64_t link_address) {
  const BinaryTable::Entry& binary = binaries.resolved(tag);
  std::vector<FrameId> frames;
  for (const SourceFrame& source : binaries.symbolize(tag, link_address)) {
    frames.push_back(builder.frame({.function = builder.string(source.function),
                                    .file = builder.string(source.file),
                                    .line = source.line,
                                    .module = binary.module,
                                    .link_address = link_address,
                                    .inlined = source.inlined}));
  }
  if (frames.empty()) {
    frames.push_back(builder.frame(
        {.function = builder.string(unnamed_function(binary.board.path, link_address)),
         .module = binary.module,
         .link_address = link_address,
         .kind = FunctionKind::kUnnamed}));
  }
  return frames;
}

// Such code differs between processes and changes with time, so its steps are not remembered.
StackId StackNamer::State::push_fileless(StackId caller, uint32_t pid, uint64_t address,
                                         uint32_t tag, uint64_t link_address) {
  if (const auto frame = jit.named_frame(pid, address)) return builder.stack(caller, *frame);
  const Frame unnamed = builder.profile().frames[frames_of(tag, link_address).front()];
  return builder.stack(caller, jit.unnamed_frame(pid, address, unnamed));
}

StackNamer::StackNamer(BinaryTable& binaries, ProfileBuilder& builder)
    : state_(new State{binaries, builder}) {}

StackNamer::~StackNamer() = default;

void StackNamer::apply(const wire::KernelSymbol& symbol) {
  state_->kernel.apply(symbol);
}

void StackNamer::apply(const wire::KernelLayout& layout) {
  state_->kernel.apply(layout);
}

void StackNamer::apply(const wire::JitSymbol& symbol) {
  state_->jit.apply(symbol);
}

void StackNamer::forget_jit_names() {
  state_->jit.forget_symbols();
}

void StackNamer::forget_stacks() {
  state_->recent_by_depth.clear();
  state_->first_steps.clear();
  state_->other_steps.clear();
}

StackId StackNamer::push_user(StackId caller, uint32_t pid, const UnwoundFrame& frame) {
  const uint32_t tag = frame.region ? frame.region->tag : state_->binaries.unknown_code();
  const uint64_t link_address = frame.lookup_address - (frame.region ? frame.region->load_bias : 0);
  const bool has_file = state_->binaries.is_identified(tag);
  return has_file ? state_->push(caller, tag, link_address)
                  : state_->push_fileless(caller, pid, frame.lookup_address, tag, link_address);
}

StackId StackNamer::push_user(StackId caller, uint32_t pid, std::span<const UnwoundFrame> frames) {
  std::vector<State::TakenStep>& recent = state_->recent_by_depth;
  if (recent.size() < frames.size()) recent.resize(frames.size());
  StackId stack = caller;
  for (size_t depth = 0; depth < frames.size(); ++depth) {
    const UnwoundFrame& frame = frames[frames.size() - 1 - depth];
    const CodeRegion* region = frame.region;
    auto& [from, step] = recent[depth];
    if (region != nullptr && from == stack && step.tag == region->tag &&
        step.link_address == frame.lookup_address - region->load_bias) {
      stack = step.stack;
    } else if (region != nullptr && state_->binaries.is_identified(region->tag)) {
      const uint64_t link_address = frame.lookup_address - region->load_bias;
      from = stack;
      stack = state_->push(stack, region->tag, link_address);
      step = {link_address, region->tag, stack};
    } else {
      stack = push_user(stack, pid, frame);
    }
  }
  return stack;
}

StackId StackNamer::push_kernel(StackId caller, std::span<const uint64_t> chain) {
  state_->kernel.learn_from(chain);
  StackId stack = caller;
  for (size_t index = chain.size(); index-- > 0;) {
    // All but the first are return addresses, which may lie just past their function's end.
    for (const FrameId frame : state_->kernel.frames_at(chain[index] - (index > 0 ? 1 : 0))) {
      stack = state_->builder.stack(stack, frame);
    }
  }
  return stack;
}

StackId StackNamer::push_kernel_function(StackId caller, std::string_view name) {
  return state_->builder.stack(caller, state_->kernel.frame_named(name));
}

StackId StackNamer::push_hidden_kernel(StackId caller) {
  return state_->builder.stack(caller, state_->kernel.hidden_frame());
}

void StackNamer::explain(std::vector<Warning>& warnings) const {
  state_->kernel.explain(warnings);
  state_->jit.explain(warnings);
}

}  // namespace flame
