#include "host/profiling/unwind/x86_64/call_site.h"

#include "host/profiling/unwind/x86_64/encoding.h"

namespace flame::host::unwind {
namespace {

constexpr uint64_t kLongestCallBytes = 8;  // Without prefixes.
// Decoding that starts inside an instruction nearly always falls into step within this distance.
constexpr uint64_t kRunUpBytes = 32;
constexpr uint64_t kFunctionAlignment = 16;

bool is_call_of_length(const Instruction& instruction, uint64_t length) {
  return instruction.is_call() && instruction.bytes == length;
}

bool may_end_call(const Code& code, uint64_t end) {
  for (uint64_t length = 2; length <= kLongestCallBytes; ++length) {
    if (is_call_of_length(code.decode(end - length), length)) return true;
  }
  return false;
}

// The call that ends at `end`, if decoding from `address` arrives at one.
std::optional<Instruction> run_up(const Code& code, uint64_t address, uint64_t end) {
  while (true) {
    const Instruction instruction = code.decode(address);
    if (is_call_of_length(instruction, end - address)) return instruction;
    if (instruction.bytes >= end - address) return std::nullopt;
    address += instruction.bytes;
  }
}

}  // namespace

std::optional<Instruction> x86_call_before(const Code& code, ReturnAddress address) {
  const uint64_t end = address.value;
  if (!may_end_call(code, end)) return std::nullopt;
  // One of these is the start of an instruction.
  for (uint64_t back = kRunUpBytes; back < kRunUpBytes + kMaxX86InstructionBytes; ++back) {
    if (auto call = run_up(code, end - back, end)) return call;
  }
  // Unless the call is near the start of a function, and what lies before that is no code. That
  // is less sure, so it takes a direct call, which other bytes seldom imitate.
  for (uint64_t back = end % kFunctionAlignment; back < kRunUpBytes; back += kFunctionAlignment) {
    const std::optional<Instruction> call = run_up(code, end - back, end);
    if (call && call->flow == Flow::kCall && !code.bytes_at(call->target).empty()) return call;
  }
  return std::nullopt;
}

}  // namespace flame::host::unwind
