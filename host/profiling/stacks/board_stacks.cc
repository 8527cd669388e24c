#include "host/profiling/stacks/board_stacks.h"

#include <algorithm>

#include "common/wire/stack_table.h"
#include "host/profiling/unwind/rule.h"

namespace flame::host::stacks {
namespace {

using unwind::Rule;

constexpr arch::Register kArmSp = arch::armv7::kInfo.sp;

const Rule* rule_of(const unwind::UnwoundFrame& frame, bool is_return_address) {
  if (frame.region == nullptr || frame.region->rules == nullptr) return nullptr;
  const uint64_t address = frame.lookup_address - frame.region->load_bias;
  if (!is_return_address)
    return &unwind::find_rule(*frame.region->rules, unwind::ProgramCounter{address});
  return &unwind::find_rule(*frame.region->rules, unwind::ReturnAddress{address + 1});
}

// In a prologue, an epilogue or a path that makes no frame, .ARM.exidx leads to a wrong caller.
bool code_confirms(uint32_t assumption, const unwind::UnwoundFrame& sampled) {
  const Rule* rule = rule_of(sampled, false);
  if (rule == nullptr || rule->kind != Rule::Kind::kCall || rule->cfa_is_expression) return false;
  if (rule->cfa_register != kArmSp) return assumption == wire::BoardStack::kAssumesFramePointer;
  return assumption >= wire::BoardStack::kAssumesFrameBytes &&
         rule->cfa_offset == assumption - wire::BoardStack::kAssumesFrameBytes;
}

std::optional<TruncationReason> truncation_of(wire::BoardEnd end) {
  switch (end) {
    case wire::BoardEnd::kRoot:
      return std::nullopt;
    case wire::BoardEnd::kNoTable:
      return TruncationReason::kNoTableOnBoard;
    case wire::BoardEnd::kBadTable:
      return TruncationReason::kUnwindFailed;
    case wire::BoardEnd::kCopyTooSmall:
      return TruncationReason::kCopyTooSmall;
    case wire::BoardEnd::kCopyCameShort:
      return TruncationReason::kCopyCameShort;
    case wire::BoardEnd::kNoFile:
      return TruncationReason::kCodeHasNoFile;
    case wire::BoardEnd::kTooDeep:
      return TruncationReason::kTooDeep;
    case wire::BoardEnd::kNoRegisters:
      return TruncationReason::kNoUserStack;
    case wire::BoardEnd::kOtherArch:
      return TruncationReason::kOtherArch;
    case wire::BoardEnd::kLost:
      break;
  }
  return TruncationReason::kLostToDamage;
}

}  // namespace

std::optional<TruncationReason> take_board_stack(const SampleRecord& sample,
                                                 const AddressSpace& space,
                                                 std::vector<unwind::UnwoundFrame>& frames) {
  frames.clear();
  if (sample.board_stack == nullptr) return std::nullopt;  // A kernel thread.
  const wire::BoardStack& stack = *sample.board_stack;
  for (const wire::BoardFrame frame : stack.frames) {
    const uint64_t address = wire::address_of(frame) - (wire::is_return(frame) ? 1 : 0);
    const unwind::CodeRegion* region = frames.empty() ? nullptr : frames.back().region;
    if (region == nullptr || address < region->start || address >= region->end) {
      region = space.find(address);
    }
    // The agent sends no such caller, so its mapping was in a damaged chunk.
    if (region == nullptr && !frames.empty()) return TruncationReason::kLostToDamage;
    frames.push_back(
        {address, region, frames.empty() ? unwind::FoundBy::kSample : unwind::FoundBy::kCfi});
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
  if (stack.end == wire::BoardEnd::kNoTable || stack.end == wire::BoardEnd::kBadTable) {
    const Rule* rule = rule_of(frames.back(), wire::is_return(stack.frames.back()));
    if (rule != nullptr && rule->is_synthetic) ++frames.back().lookup_address;
    if (rule != nullptr && rule->kind == Rule::Kind::kRoot) return std::nullopt;
  }
  return truncation_of(stack.end);
}

void compare_with_board(const SampleRecord& sample, const AddressSpace& space,
                        const std::vector<unwind::UnwoundFrame>& host_frames,
                        bool host_reached_root, UnwinderAgreement& agreement) {
  std::vector<unwind::UnwoundFrame> board_frames;
  const bool board_reached_root = !take_board_stack(sample, space, board_frames);
  const size_t common = std::min(board_frames.size(), host_frames.size());
  if (common == 0) return;
  const auto same_address = [](const unwind::UnwoundFrame& board,
                               const unwind::UnwoundFrame& host) {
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

}  // namespace flame::host::stacks
