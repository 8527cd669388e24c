#include "host/profiling/unwind/x86_64/prologue.h"

#include <cstring>
#include <optional>

namespace flame::host::unwind {
namespace {

using arch::x86_64::kRbp, arch::x86_64::kRsp;

constexpr int kMaxInstructionsAhead = 64;
constexpr uint64_t kMaxLoopLeadBytes = 16;  // From the top of a loop to its push.

// How far rsp has moved down along one path.
class StackDepth {
 public:
  void apply(const Instruction& instruction) {
    for (const Effect& effect : instruction.effects()) {
      if (effect.op == Effect::Op::kStore) continue;
      const bool is_from_rsp =
          effect.op == Effect::Op::kAdd && effect.base == kRsp && effect.index == kZero;
      if (effect.reg == kRbp && is_from_rsp && effect.immediate == 0 && bytes_ == 8)
        has_frame_record_ = true;
      if (effect.reg == kRsp)
        bytes_ = bytes_ && is_from_rsp ? std::optional(*bytes_ - effect.immediate) : std::nullopt;
    }
  }

  std::optional<int64_t> bytes() const { return bytes_; }
  bool has_frame_record() const { return has_frame_record_; }
  bool aligns_a_call() const { return bytes_ && *bytes_ % 16 == 8; }

 private:
  std::optional<int64_t> bytes_ = 0;
  bool has_frame_record_ = false;
};

// The loop that probes the pages of a large frame ends with "cmp %r11, %rsp; jne".
constexpr uint32_t kProbingLoopEnd = 0x75dc394c;
// GCC starts a function that never returns with "push %rax; pop %rax".
constexpr uint16_t kProbeOfFirstWord = 0x5850;
constexpr uint64_t kCompareBytes = 3;
constexpr uint64_t kBranchBytes = 2;

bool ends_probing_loop(const Code& code, uint64_t branch) {
  return read_integer(code.bytes_at(branch - kCompareBytes), 4) == kProbingLoopEnd;
}

}  // namespace

uint64_t x86_walk_start(const Code& code, uint64_t address) {
  return ends_probing_loop(code, address) ? address - kCompareBytes : address;
}

bool x86_is_in_retpoline(const Code& code, uint64_t address) {
  constexpr uint8_t kSpeculationTrap[] = {0xf3, 0x90, 0x0f, 0xae, 0xe8};  // pause; lfence
  constexpr uint64_t kMaxTrapBytes = 24;
  const auto stores_and_returns = [&](uint64_t at) {  // mov REG, (%rsp); ret
    return (read_integer(code.bytes_at(at), 5) & 0xffffc7fffb) == 0xc324048948;
  };
  if (!stores_and_returns(address) && !stores_and_returns(address - 4)) return false;
  const Bytes before = code.bytes_at(address - kMaxTrapBytes);
  return before.size() >= kMaxTrapBytes && ::memmem(before.data(), kMaxTrapBytes, kSpeculationTrap,
                                                    sizeof kSpeculationTrap) != nullptr;
}

bool x86_opens_frame(const Code& code, uint64_t address) {
  if (ends_probing_loop(code, address - kBranchBytes)) return false;  // The rest of the frame.
  const uint64_t start = address;
  const bool is_probe = read_integer(code.bytes_at(start), 2) == kProbeOfFirstWord;
  StackDepth depth;
  int calls = 0;
  bool first_call_is_aligned = false;
  for (int count = 0; count < kMaxInstructionsAhead; ++count) {
    const Instruction instruction = code.decode(address);
    if (first_call_is_aligned && instruction.flow != Flow::kNext) return true;
    if (instruction.flow == Flow::kReturn) return depth.bytes() == 0;
    depth.apply(instruction);
    if (depth.has_frame_record()) return true;
    if (!depth.bytes()) return calls == 0 && count > 0;
    if (*depth.bytes() < 0) return false;  // Arguments that were pushed earlier go as well.
    // Small code loads a register with a push and a pop.
    if (count == 1 && depth.bytes() == 0 && !is_probe) return false;
    const bool pushes_in_loop = instruction.flow == Flow::kBranch && depth.bytes() != 0 &&
                                start - instruction.target < kMaxLoopLeadBytes &&
                                !ends_probing_loop(code, address);
    if (pushes_in_loop) return false;
    // GCC does not align the stack for a function that it knows has no need, so look on.
    if (instruction.is_call() && ++calls == 1) first_call_is_aligned = depth.aligns_a_call();
    if (instruction.flow == Flow::kIndirectJump || instruction.flow == Flow::kStop) break;
    address = instruction.flow == Flow::kJump ? instruction.target : address + instruction.bytes;
  }
  return calls == 0 || first_call_is_aligned;
}

AddressRange x86_entry_function(const Code& code, uint64_t entry) {
  StackDepth depth;
  uint64_t first_callee = 0;
  bool reads_arguments = false;  // The kernel leaves them on the stack.
  uint64_t address = entry;
  // musl's runs into the function that it calls.
  for (int count = 0; count < kMaxInstructionsAhead && address != first_callee; ++count) {
    const Instruction instruction = code.decode(address);
    if (instruction.flow == Flow::kReturn) return {};
    address += instruction.bytes;
    depth.apply(instruction);
    for (const Effect& effect : instruction.effects())
      reads_arguments |= effect.op == Effect::Op::kAdd && effect.base == kRsp && effect.reg != kRsp;
    if (instruction.is_call() && first_callee == 0) {
      if (!reads_arguments || depth.has_frame_record() || depth.bytes().value_or(0) > 0) return {};
      first_callee = instruction.flow == Flow::kCall ? instruction.target : UINT64_MAX;
    }
    const Flow flow = instruction.flow;
    if (flow == Flow::kJump || flow == Flow::kIndirectJump || flow == Flow::kStop) break;
  }
  return first_callee == 0 ? AddressRange{} : AddressRange{entry, address};
}

}  // namespace flame::host::unwind
