#include "host/recording/board_stacks.h"

#include <fmt/format.h>

#include <algorithm>

#include "host/recording/stack_expander.h"
#include "host/unwind/rule_source.h"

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
bool code_bears_out(uint32_t assumption, const UnwoundFrame& sampled) {
  const Rule* rule = rule_of(sampled, false);
  if (rule == nullptr || rule->kind != Rule::Kind::kCall || rule->cfa_is_expression) return false;
  if (rule->cfa_register != kArmSp) return assumption == BoardStack::kAssumesFramePointer;
  return assumption >= BoardStack::kAssumesFrameBytes &&
         rule->cfa_offset == assumption - BoardStack::kAssumesFrameBytes;
}

std::optional<Cut> cut_of(BoardEnd end) {
  switch (end) {
    case BoardEnd::kRoot:
      return std::nullopt;
    case BoardEnd::kNoTable:
      return Cut::kNoTableOnBoard;
    case BoardEnd::kBadTable:
      return Cut::kUnwindFailed;
    case BoardEnd::kCopyTooSmall:
      return Cut::kCopyTooSmall;
    case BoardEnd::kCopyCameShort:
      return Cut::kCopyCameShort;
    case BoardEnd::kNoFile:
      return Cut::kCodeHasNoFile;
    case BoardEnd::kTooDeep:
      return Cut::kTooDeep;
    case BoardEnd::kNoRegisters:
      return Cut::kNoUserStack;
    case BoardEnd::kOtherArch:
      return Cut::kOtherArch;
    case BoardEnd::kLost:
      break;
  }
  return Cut::kLostToDamage;
}

}  // namespace

std::optional<Cut> take_board_stack(const wire::Sample& sample, const AddressSpace& space,
                                    std::vector<UnwoundFrame>& frames) {
  frames.clear();
  if (sample.unwound_stack().empty()) return std::nullopt;  // A kernel thread.
  const ExpandedStack stack = expanded_stack(sample);
  for (const BoardFrame frame : stack.frames) {
    const uint64_t address = address_of(frame) - (is_return(frame) ? 1 : 0);
    const CodeRegion* region = frames.empty() ? nullptr : frames.back().region;
    if (region == nullptr || address < region->start || address >= region->end) {
      region = space.find(address);
    }
    // The agent sends no such caller, so its mapping was in a damaged chunk.
    if (region == nullptr && !frames.empty()) return Cut::kLostToDamage;
    frames.push_back({address, region, frames.empty() ? FoundBy::kSample : FoundBy::kCfi});
  }
  if (frames.empty()) return cut_of(stack.end);
  // During an exec the registers are still those of the program that is gone.
  if (sample.in_kernel() && frames.front().region == nullptr) {
    frames.clear();
    return Cut::kNoUserStack;
  }
  if (stack.assumption != 0 && !code_bears_out(stack.assumption, frames.front())) {
    frames.resize(1);
    return Cut::kNoTableOnBoard;
  }
  // Often no table says that a thread's first function has no caller, but its code does.
  if (stack.end == BoardEnd::kNoTable || stack.end == BoardEnd::kBadTable) {
    const Rule* rule = rule_of(frames.back(), is_return(stack.frames.back()));
    if (rule != nullptr && rule->is_synthetic) ++frames.back().lookup_address;
    if (rule != nullptr && rule->kind == Rule::Kind::kRoot) return std::nullopt;
  }
  return cut_of(stack.end);
}

void compare_with_board(const wire::Sample& sample, const AddressSpace& space,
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
  ++(board_frames.size() == host_frames.size() ? agreement.same : agreement.same_until_cut);
}

Warning explain_agreement(const UnwinderAgreement& agreement) {
  return {
      "unwinders-compared",
      fmt::format(
          "of the stacks from libunwind on the board and from the host, {} are the same, {} are "
          "the same until one is truncated, and {} differ; {} callers agree. The host's are shown",
          agreement.same, agreement.same_until_cut, agreement.differ, agreement.callers)};
}

std::optional<Warning> explain_board_cut(Cut cut, const std::string& stacks,
                                         const std::string& modules, const wire::Header& header) {
  if (header.unwind() != wire::UNWIND_BOARD) return std::nullopt;
  switch (cut) {
    case Cut::kNoTableOnBoard:
      return Warning{
          "no-unwind-tables",
          fmt::format(
              "{} were truncated where the board's files have no unwind tables ({}); build those "
              "with -fasynchronous-unwind-tables, or record with --unwind host, which needs none",
              stacks, modules)};
    case Cut::kUnwindFailed:
      return Warning{"unwind-failed", fmt::format("{} could not be unwound past {} by the tables "
                                                  "on the board; record with --unwind host",
                                                  stacks, modules)};
    case Cut::kCodeHasNoFile:
      return Warning{"code-has-no-file",
                     fmt::format("{} stopped in code for which the board has no file, such as a "
                                 "JIT's, or one that changed ({}); record with --unwind host",
                                 stacks, modules)};
    case Cut::kOtherArch:
      return Warning{"unsupported-architecture",
                     stacks +
                         " came from programs whose word size is not the agent's, for which only "
                         "the sampled function is shown; use an agent of their architecture"};
    case Cut::kLostToDamage:
      return Warning{"stacks-lost",
                     stacks + " depend on a damaged part of the recording; copy the file again"};
    default:
      return std::nullopt;
  }
}

}  // namespace flame
