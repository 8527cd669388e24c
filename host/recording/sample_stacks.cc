#include "host/recording/sample_stacks.h"

#include <algorithm>

#include "host/recording/board_stacks.h"
#include "host/recording/outer_stack.h"

namespace flame {
namespace {

// A record is at most 64 KiB, so the kernel gives up this much of the largest copy, at worst, for
// the registers and the kernel chain.
constexpr size_t kRecordOverheadBytes = 2048;

// Whether the agent sent no stack because the task's word size is not its own.
bool is_foreign(const wire::Sample& sample, Arch board) {
  const ArchInfo& info = arch_info(board);
  if (info.is_32_bit()) return sample.register_mask() == set_of(info.perf_number(kRegPc));
  return sample.is_32_bit() && (!info.has_compat() || sample.stack().empty());
}

}  // namespace

std::optional<Cut> SampleStacks::cut_for(StackEnd end, const wire::Sample& sample) const {
  switch (end) {
    case StackEnd::kRoot:
      return std::nullopt;
    case StackEnd::kStackCopyEnded:
      if (header_.call_graph() == wire::CALL_GRAPH_FRAME_POINTER) return Cut::kUnwindFailed;
      return sample.stack().size() + kRecordOverheadBytes >= header_.stack_copy_bytes()
                 ? Cut::kCopyTooSmall
                 : Cut::kCopyCameShort;
    case StackEnd::kCodeMissing:
      return frames_.back().region && frames_.back().region->rules ? Cut::kCodeMissing
                                                                   : Cut::kCodeHasNoFile;
    case StackEnd::kTooDeep:
      return Cut::kTooDeep;
    case StackEnd::kNoRegisters:
      return Cut::kNoUserStack;
    case StackEnd::kNoRule:
    case StackEnd::kBadCaller:
      break;
  }
  return Cut::kUnwindFailed;
}

std::optional<Cut> SampleStacks::unwind_user(const wire::Sample& sample,
                                             const AddressSpace& space) {
  if (header_.unwind() == wire::UNWIND_BOARD) return take_board_stack(sample, space, frames_);
  frames_.clear();
  const bool is_kernel_thread = sample.registers().empty() && sample.kernel_chain_size() > 0;
  if (is_kernel_thread) return std::nullopt;

  const Arch board = arch_from_wire(header_.board().arch());
  const Arch arch =
      sample.is_32_bit() && arch_info(board).has_compat() ? compat_arch(board) : board;
  const std::vector<StackPiece> outer = outer_stack_of(sample);
  const UserState state{sample.register_mask(), sample.registers(), sample.stack(), outer};
  if (is_foreign(sample, board)) {
    // With no regions the unwinder stops at the sampled address, before it can misread the code.
    unwind(arch, {state.register_mask, state.registers, {}}, {}, frames_);
    frames_.resize(std::min<size_t>(frames_.size(), 1));
    for (UnwoundFrame& frame : frames_) frame.region = space.find(frame.lookup_address);
    return Cut::kOtherArch;
  }

  const std::span<const uint64_t> chain(sample.user_chain().data(), sample.user_chain_size());
  const StackEnd end = header_.call_graph() == wire::CALL_GRAPH_FRAME_POINTER
                           ? repair_kernel_walk(arch, chain, state, space.regions(), frames_)
                           : unwind(arch, state, space.regions(), frames_);
  if (header_.unwind() == wire::UNWIND_BOTH) {
    compare_with_board(sample, space, frames_, end == StackEnd::kRoot, shortfalls_.agreement);
  }
  // During an exec the registers are still those of the program that is gone.
  if (sample.in_kernel() && !frames_.empty() && !frames_.front().region) {
    frames_.clear();
    return Cut::kNoUserStack;
  }
  return cut_for(end, sample);
}

StackId SampleStacks::push_user(StackId stack, uint32_t pid, std::span<const UnwoundFrame> frames) {
  if (std::ranges::count(frames, FoundBy::kFramePointer, &UnwoundFrame::found_by) > 0) {
    ++shortfalls_.frame_pointer_stacks;
  }
  return namer_.push_user(stack, pid, frames);
}

StackId SampleStacks::push_kernel(StackId stack, const wire::Sample& sample) {
  const int depth = sample.kernel_chain_size();
  if (depth == 0) return sample.in_kernel() ? namer_.push_hidden_kernel(stack) : stack;

  ++shortfalls_.kernel_stacks;
  if (depth == 1) ++shortfalls_.one_frame_kernel_stacks;
  return namer_.push_kernel(stack, {sample.kernel_chain().data(), static_cast<size_t>(depth)});
}

StackId SampleStacks::stack_of(const wire::Sample& sample, const AddressSpace& space) {
  ++shortfalls_.samples;
  StackId stack = kEmptyStack;
  if (const std::optional<Cut> cut = unwind_user(sample, space)) {
    const CodeRegion* last = frames_.empty() ? nullptr : frames_.back().region;
    ++shortfalls_.cut_stacks[{*cut, last ? binaries_.resolved(last->tag).module : kNoModule}];
    stack = builder_.truncated_root();
  }
  return push_kernel(push_user(stack, sample.pid(), frames_), sample);
}

StackId SampleStacks::stack_of_unwound(const wire::Sample& sample,
                                       std::span<const UnwoundFrame> frames) {
  ++shortfalls_.samples;
  return push_kernel(push_user(kEmptyStack, sample.pid(), frames), sample);
}

}  // namespace flame
