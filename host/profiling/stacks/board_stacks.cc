#include "host/profiling/stacks/board_stacks.h"

#include <algorithm>

#include "host/profiling/unwind/rule.h"
#include "common/wire/stack_table.h"

namespace flame {
namespace {

using unwinding::Rule;

constexpr Register kArmSp = armv7::kInfo.sp;

const Rule* rule_of(const UnwoundFrame& frame, bool is_return_address) {
  if (frame.region == nullptr || frame.region->rules == nullptr) return nullptr;
  const uint64_t address = frame.lookup_address - frame.region->load_bias;
  if (!is_return_address)
    return &find_rule(*frame.region->rules, unwinding::ProgramCounter{address});
  return &find_rule(*frame.region->rules, unwinding::ReturnAddress{address + 1});
}

// In a prologue, an epilogue or a path that makes no frame, .ARM.exidx leads to a wrong caller.
bool code_confirms(uint32_t assumption, const UnwoundFrame& sampled) {
  const Rule* rule = rule_of(sampled, false);
  if (rule == nullptr || rule->kind != Rule::Kind::kCall || rule->cfa_is_expression) return false;
  if (rule->cfa_register != kArmSp) return assumption == BoardStack::kAssumesFramePointer;
  return assumption >= BoardStack::kAssumesFrameBytes &&
         rule->cfa_offset == assumption - BoardStack::kAssumesFrameBytes;
}

std::optional<TruncationReason> truncation_of(BoardEnd end) {
  switch (end) {
    case BoardEnd::kRoot:
      return std::nullopt;
    case BoardEnd::kNoTable:
      return TruncationReason::kNoTableOnBoard;
    case BoardEnd::kBadTable:
      return TruncationReason::kUnwindFailed;
    case BoardEnd::kCopyTooSmall:
      return TruncationReason::kCopyTooSmall;
    case BoardEnd::kCopyCameShort:
      return TruncationReason::kCopyCameShort;
    case BoardEnd::kNoFile:
      return TruncationReason::kCodeHasNoFile;
    case BoardEnd::kTooDeep:
      return TruncationReason::kTooDeep;
    case BoardEnd::kNoRegisters:
      return TruncationReason::kNoUserStack;
    case BoardEnd::kOtherArch:
      return TruncationReason::kOtherArch;
    case BoardEnd::kLost:
      break;
  }
  return TruncationReason::kLostToDamage;
}

}  // namespace

std::optional<TruncationReason> take_board_stack(const SampleRecord& sample,
                                                 const AddressSpace& space,
                                                 std::vector<UnwoundFrame>& frames) {
  frames.clear();
  if (sample.board_stack == nullptr) return std::nullopt;  // A kernel thread.
  const BoardStack& stack = *sample.board_stack;
  for (const BoardFrame frame : stack.frames) {
    const uint64_t address = address_of(frame) - (is_return(frame) ? 1 : 0);
    const CodeRegion* region = frames.empty() ? nullptr : frames.back().region;
    if (region == nullptr || address < region->start || address >= region->end) {
      region = space.find(address);
    }
    // The agent sends no such caller, so its mapping was in a damaged chunk.
    if (region == nullptr && !frames.empty()) return TruncationReason::kLostToDamage;
    frames.push_back({address, region, frames.empty() ? FoundBy::kSample : FoundBy::kCfi});
  }
  if (frames.empty()) return truncation_of(stack.end);
  // During an exec the registers are still those of the program that is gone.
  if (sample.in_kernel && frames.front().region == nullptr) {
    frames.clear();
    return TruncationReason::kNoUserStack;
  }
  if (stack.assumption != 0 && !code_confirms(stack.assumption, frames.front())) {
    frames.resize(1);
    return TruncationReason::kNoTableOnBoard;
  }
  // Often no table says that a thread's first function has no caller, but its code does.
  if (stack.end == BoardEnd::kNoTable || stack.end == BoardEnd::kBadTable) {
    const Rule* rule = rule_of(frames.back(), is_return(stack.frames.back()));
    if (rule != nullptr && rule->is_synthetic) ++frames.back().lookup_address;
    if (rule != nullptr && rule->kind == Rule::Kind::kRoot) return std::nullopt;
  }
  return truncation_of(stack.end);
}

void compare_with_board(const SampleRecord& sample, const AddressSpace& space,
                        const std::vector<UnwoundFrame>& host_frames, bool host_reached_root,
                        UnwinderAgreement& agreement) {
  std::vector<UnwoundFrame> board_frames;
  const bool board_reached_root = !take_board_stack(sample, space, board_frames);
  const size_t common = std::min(board_frames.size(), host_frames.size());
  if (common == 0) return;
  const auto same_address = [](const UnwoundFrame& board, const UnwoundFrame& host) {
    return board.lookup_address == host.lookup_address;
  };
  const bool goes_past_a_root = (board_reached_root && host_frames.size() > common) ||
                                (host_reached_root && board_frames.size() > common);
  const auto board_end = board_frames.begin() + static_cast<ptrdiff_t>(common);
  if (goes_past_a_root ||
      !std::equal(board_frames.begin(), board_end, host_frames.begin(), same_address)) {
    ++agreement.differ;
    return;
  }
  agreement.callers += common - 1;
  ++(board_frames.size() == host_frames.size() ? agreement.same : agreement.same_until_truncated);
}

}  // namespace flame
