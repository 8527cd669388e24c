#include "host/profiling/stacks/board_stacks.h"

#include <algorithm>

#include "common/wire/stack_table.h"
#include "host/profiling/unwind/rule.h"

namespace flame::host::stacks {
namespace {

using unwind::Rule;

constexpr arch::Register kArmSp = arch::armv7::kInfo.sp;

// With a null rule for code that has no file.
unwind::Site site_of(const unwind::CodeRegion* region, wire::BoardFrame frame) {
  if (region == nullptr || region->rules == nullptr) return {};
  const uint64_t address = wire::address_of(frame) - region->load_bias;
  if (!wire::is_return(frame))
    return unwind::find_site(*region->rules, unwind::ProgramCounter{address});
  return unwind::find_site(*region->rules, unwind::ReturnAddress{address});
}

// The board follows a table blindly, so its step from a frame to `caller` stands only where the
// host would have taken a step of the same kind by that table.
bool allows_step(const Rule& rule, wire::BoardFrame caller) {
  if (rule.kind == Rule::Kind::kSignal) return !wire::is_return(caller);
  return rule.kind != Rule::Kind::kNone && !rule.corrects_table && !rule.may_leave_stack;
}

// In a prologue, an epilogue or a path that makes no frame, .ARM.exidx leads to a wrong caller.
bool code_confirms(uint32_t assumption, const Rule* rule) {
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
  const Rule* rule = nullptr;  // Of the last frame.
  for (const wire::BoardFrame frame : stack.frames) {
    if (rule != nullptr && !allows_step(*rule, frame)) return TruncationReason::kUnwindFailed;
    const uint64_t address = wire::address_of(frame) - (wire::is_return(frame) ? 1 : 0);
    const unwind::CodeRegion* region = frames.empty() ? nullptr : frames.back().region;
    if (region == nullptr || address < region->start || address >= region->end) {
      region = space.find(address);
    }
    // The agent sends no such caller, so its mapping was in a damaged chunk.
    if (region == nullptr && !frames.empty()) return TruncationReason::kLostToDamage;
    // During an exec the registers are still those of the program that is gone.
    if (region == nullptr && sample.in_kernel) return TruncationReason::kNoUserStack;
    const unwind::Site site = site_of(region, frame);
    rule = site.rule;
    if (rule != nullptr && !frames.empty() && wire::is_return(frame) &&
        !site.can_call(frames.back().lookup_address - region->load_bias)) {
      return TruncationReason::kUnwindFailed;
    }
    const bool follows_no_call =
        rule != nullptr && (rule->is_synthetic || rule->kind == Rule::Kind::kSignal);
    frames.push_back({follows_no_call ? wire::address_of(frame) : address, region,
                      frames.empty() ? unwind::FoundBy::kSample : unwind::FoundBy::kCfi});
    // Often no table says that the first function of a thread or a fiber has no caller, but its
    // code does. The board may have gone on by the table of the function before it.
    if (rule != nullptr && rule->kind == Rule::Kind::kRoot) return std::nullopt;
    if (frames.size() == 1 && stack.assumption != 0 && !code_confirms(stack.assumption, rule))
      return TruncationReason::kNoTableOnBoard;
  }
  if (stack.end == wire::BoardEnd::kNoTable) return truncation_of(stack.end);
  // Then the reason that the board gives follows from a wrong step.
  if (rule != nullptr && rule->corrects_table) return TruncationReason::kUnwindFailed;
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
