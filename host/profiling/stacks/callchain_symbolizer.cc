#include "host/profiling/stacks/callchain_symbolizer.h"

#include "host/profiling/unwind/rule.h"

namespace flame::host::stacks {

inline model::StackId CallchainSymbolizer::push(model::StackId caller,
                                                const unwind::CodeRegion& region,
                                                uint64_t link_address) {
  // A step takes twice the memory of a stack, and among so many stacks few are seen again.
  constexpr model::StackId kMaxCallersRemembered = 1 << 20;
  if (caller >= kMaxCallersRemembered) return push_new(caller, region, link_address);
  if (caller >= first_steps_.size()) first_steps_.resize(caller + size_t{1024});
  Step& first = first_steps_[caller];
  if (first.stack == model::kEmptyStack) {
    first = {link_address, region.tag, push_new(caller, region, link_address)};
  }
  const bool is_first = first.link_address == link_address && first.binary == region.tag;
  return is_first ? first.stack : push_other(caller, region, link_address);
}

model::StackId CallchainSymbolizer::push_other(model::StackId caller,
                                               const unwind::CodeRegion& region,
                                               uint64_t link_address) {
  const auto [step, is_new] =
      other_steps_.try_emplace({uint64_t{caller} << 32 | region.tag, link_address});
  if (is_new) step->second = push_new(caller, region, link_address);
  return step->second;
}

model::StackId CallchainSymbolizer::push_new(model::StackId caller,
                                             const unwind::CodeRegion& region,
                                             uint64_t link_address) {
  const Address& address = address_in(region.tag, region.rules, link_address);
  // Outlined code is a piece of its caller. After a jump to it, whose piece it is stays unknown.
  if (address.is_outlined && is_called_directly(caller, region, link_address)) return caller;
  const std::vector<model::FrameId>& frames =
      address.is_folded && caller != model::kEmptyStack
          ? frames_called_by(builder_.profile().stacks[caller].frame, region.tag, link_address)
          : address.frames;
  model::StackId stack = caller;
  for (const model::FrameId frame : frames) stack = builder_.stack(stack, frame);
  return stack;
}

bool CallchainSymbolizer::is_called_directly(model::StackId caller,
                                             const unwind::CodeRegion& region,
                                             uint64_t link_address) {
  if (caller == model::kEmptyStack) return false;
  const model::ModuleId module = binaries_.resolved(region.tag).module;
  const model::Profile& profile = builder_.profile();
  const model::Frame call = profile.frames[profile.stacks[caller].frame];
  if (call.module != module) return false;
  const unwind::Reach* reach =
      unwind::find_site(*region.rules, unwind::ReturnAddress{call.link_address + 1}).reach;
  return reach != nullptr && reach->function.contains(link_address);
}

std::vector<model::FrameId> CallchainSymbolizer::add_frames(
    const std::vector<symbolize::SourceFrame>& sources, BinaryId binary, uint64_t link_address) {
  const model::Frame place{.module = binaries_.resolved(binary).module,
                           .link_address = link_address};
  std::vector<model::FrameId> frames;
  frames.reserve(sources.size());
  for (const symbolize::SourceFrame& source : sources)
    frames.push_back(add_frame(builder_, source, place));
  return frames;
}

const CallchainSymbolizer::Address& CallchainSymbolizer::address_in(BinaryId binary,
                                                                    unwind::RuleSource* rules,
                                                                    uint64_t link_address) {
  const auto [known, is_new] = addresses_.try_emplace({binary, link_address});
  Address& address = known->second;
  if (!is_new) return address;
  const BinaryTable::Entry& entry = binaries_.resolved(binary);
  address.frames = add_frames(binaries_.symbolize(binary, link_address), binary, link_address);
  if (address.frames.empty()) {
    const model::Frame place{.module = entry.module,
                             .link_address = link_address,
                             .kind = model::FunctionKind::kUnnamed};
    const auto start = rules ? unwind::function_start(*rules, link_address) : std::nullopt;
    const std::string name = unnamed_function(entry.board.path, start.value_or(link_address));
    address.frames = {add_frame(builder_, {name}, place)};
  } else if (std::optional<symbolize::Symbolizer>& symbolizer = *entry.symbolizer) {
    symbolizers_[entry.module] = &*symbolizer;
    address.is_folded = symbolizer->is_folded(link_address);
    const model::Profile& profile = builder_.profile();
    address.is_outlined =
        profile.strings[profile.frames[address.frames.front()].function].starts_with(
            "OUTLINED_FUNCTION_");
  }
  return address;
}

const std::vector<model::FrameId>& CallchainSymbolizer::frames_called_by(model::FrameId caller,
                                                                         BinaryId binary,
                                                                         uint64_t link_address) {
  const auto [known, is_new] = called_.try_emplace({uint64_t{caller} << 32 | binary, link_address});
  if (!is_new) return known->second;
  const model::Frame call = builder_.profile().frames[caller];
  std::optional<symbolize::Callee> callee;
  // A caller that is folded too has a file only if DWARF describes it, and not its twin.
  if (const auto own = symbolizers_.find(call.module);
      own != symbolizers_.end() && call.file != model::kEmptyString) {
    callee = own->second->callee_of(call.link_address);
  }
  symbolize::Symbolizer& symbolizer = *symbolizers_.at(binaries_.resolved(binary).module);
  return known->second = add_frames(symbolizer.symbolize(link_address, callee ? &*callee : nullptr),
                                    binary, link_address);
}

// Such code differs between processes and changes with time, so its steps are not remembered.
model::StackId CallchainSymbolizer::push_fileless(model::StackId caller, uint32_t pid,
                                                  const unwind::UnwoundFrame& frame) {
  const uint64_t address = frame.lookup_address;
  if (const auto named = jit_.named_frame(pid, address)) return builder_.stack(caller, *named);
  const BinaryId binary = frame.region ? frame.region->tag : binaries_.fileless();
  const uint64_t link_address = address - (frame.region ? frame.region->load_bias : 0);
  const model::Frame unnamed =
      builder_.profile().frames[address_in(binary, nullptr, link_address).frames.front()];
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
      stack = push(stack, *region, link_address);
      step = {link_address, region->tag, stack};
    } else {
      stack = push_fileless(stack, pid, frame);
    }
  }
  return stack;
}

}  // namespace flame::host::stacks
