#include "host/profiling/stacks/sample_unwinder.h"

#include <algorithm>
#include <bit>

#include "common/base/byte_reader.h"
#include "host/profiling/stacks/board_stacks.h"
#include "host/profiling/stacks/frame_pointer_chain.h"

namespace flame::host::stacks {
namespace {

// A record is at most 64 KiB, so the kernel gives up this much of the largest copy, at worst, for
// the registers and the kernel chain.
constexpr size_t kRecordOverheadBytes = 2048;
// The kernel's limit for a walk, unless the event or kernel.perf_event_max_stack sets another.
constexpr size_t kUsualMaxFrames = 127;

// Whether the agent sent no stack because the task's word size is not its own.
bool is_foreign(const SampleRecord& sample, arch::Arch board) {
  const arch::ArchInfo& info = arch::arch_info(board);
  if (info.is_32_bit())
    return sample.user.register_mask == arch::set_of(info.perf_number(arch::kRegPc));
  return sample.is_32_bit && (!info.has_compat() || sample.user.stack.empty());
}

// perf samples aarch64's, to find the caller of a leaf function.
std::optional<uint64_t> link_register(const unwind::UserState& state, arch::Arch arch) {
  const arch::ArchInfo& info = arch::arch_info(arch);
  const uint64_t link_bit = arch::set_of(info.perf_number(info.link));
  constexpr uint64_t kBelowSignature = (uint64_t{1} << 48) - 1;
  const uint64_t mask = state.register_mask;
  if (!info.perf_tool_samples_link || (mask & link_bit) == 0 || state.registers.empty()) {
    return std::nullopt;
  }
  base::ByteReader registers(state.registers);
  registers.bytes(std::popcount(mask & (link_bit - 1)), sizeof(uint64_t));
  return registers.u64() & kBelowSignature;
}

}  // namespace

SampleUnwinder::Truncation SampleUnwinder::truncation_at(unwind::StackEnd end,
                                                         const SampleRecord& sample,
                                                         const SampleConfig& config) const {
  switch (end) {
    case unwind::StackEnd::kRoot:
      return std::nullopt;
    case unwind::StackEnd::kStackCopyEnded:
      if (config.call_graph == CallGraphMode::kFramePointer) return TruncationReason::kUnwindFailed;
      return sample.user.stack.size() + kRecordOverheadBytes >= config.stack_copy_bytes
                 ? TruncationReason::kCopyTooSmall
                 : TruncationReason::kCopyCameShort;
    case unwind::StackEnd::kCodeMissing:
      return frames_.back().region && frames_.back().region->rules
                 ? TruncationReason::kCodeMissing
                 : TruncationReason::kCodeHasNoFile;
    case unwind::StackEnd::kTooDeep:
      return TruncationReason::kTooDeep;
    case unwind::StackEnd::kNoRegisters:
      return TruncationReason::kNoUserStack;
    case unwind::StackEnd::kNoVectorLength:
      return TruncationReason::kNoVectorLength;
    case unwind::StackEnd::kSwitching:
      return TruncationReason::kSwitchingStacks;
    case unwind::StackEnd::kBadCaller:
      if (config.call_graph == CallGraphMode::kDwarf) return TruncationReason::kImpossibleCaller;
      break;
    case unwind::StackEnd::kNoRule:
      break;
  }
  return TruncationReason::kUnwindFailed;
}

SampleUnwinder::Truncation SampleUnwinder::from_registers(const SampleRecord& sample,
                                                          const SampleConfig& config,
                                                          const AddressSpace& space,
                                                          DataLossStats& losses) {
  const bool is_kernel_thread = sample.user.registers.empty() && !sample.kernel_chain.empty();
  if (is_kernel_thread) return std::nullopt;

  const arch::Arch board = config.arch;
  const arch::Arch arch =
      sample.is_32_bit && arch::arch_info(board).has_compat() ? arch::compat_arch(board) : board;
  const unwind::UserState& state = sample.user;
  if (is_foreign(sample, board)) {
    // With no regions the unwinder stops at the sampled address, before it can misread the code.
    unwind::unwind(arch, {state.register_mask, state.registers, {}}, {}, frames_);
    frames_.resize(std::min<size_t>(frames_.size(), 1));
    for (unwind::UnwoundFrame& frame : frames_) frame.region = space.find(frame.lookup_address);
    return TruncationReason::kOtherArch;
  }

  const unwind::StackEnd end =
      config.call_graph == CallGraphMode::kFramePointer
          ? unwind::repair_callchain(arch, sample.user_chain, state, space.regions(), frames_)
          : unwind::unwind(arch, state, space.regions(), frames_);
  if (config.unwind == UnwindSite::kBoth) {
    compare_with_board(sample, space, frames_, end == unwind::StackEnd::kRoot, losses.agreement);
  }
  // During an exec the registers are still those of the program that is gone.
  if (sample.in_kernel && !frames_.empty() && !frames_.front().region) {
    frames_.clear();
    return TruncationReason::kNoUserStack;
  }
  return truncation_at(end, sample, config);
}

SampleUnwinder::Truncation SampleUnwinder::from_callchain(const SampleRecord& sample,
                                                          const SampleConfig& config,
                                                          const AddressSpace& space,
                                                          DataLossStats& losses) {
  const bool is_kernel_thread = sample.user_chain.empty() && space.regions().empty();
  if (is_kernel_thread) return std::nullopt;
  // During an exec the walk is still that of the program that is gone.
  if (sample.user_chain.empty() ||
      (sample.in_kernel && space.find(sample.user_chain[0]) == nullptr)) {
    return TruncationReason::kNoUserStack;
  }
  FramePointerChain chain =
      follow_chain(config.arch, sample.user_chain, link_register(sample.user, config.arch), space);
  frames_ = std::move(chain.frames);
  if (chain.skips_caller) ++losses.stacks_skipping_a_caller;
  if (chain.reaches_root) return std::nullopt;
  const size_t limit = config.max_stack > 0 ? config.max_stack : kUsualMaxFrames;
  const bool is_full = frames_.size() + sample.kernel_chain.size() >= limit;
  return is_full ? TruncationReason::kTooDeep : TruncationReason::kUnwindFailed;
}

UserStack SampleUnwinder::unwind(const SampleRecord& sample, const SampleConfig& config,
                                 const AddressSpace& space, DataLossStats& losses) {
  frames_.clear();
  Truncation truncation = TruncationReason::kNoCallchain;
  if (config.unwind == UnwindSite::kBoard) {
    truncation = take_board_stack(sample, space, frames_);
  } else if (config.call_graph == CallGraphMode::kCallchainOnly) {
    truncation = from_callchain(sample, config, space, losses);
  } else if (config.call_graph != CallGraphMode::kNone) {
    truncation = from_registers(sample, config, space, losses);
  } else if (!sample.in_kernel && !sample.user_chain.empty()) {
    frames_.push_back({sample.user_chain[0], space.find(sample.user_chain[0])});
  }
  return {frames_, truncation};
}

}  // namespace flame::host::stacks
