#include "host/profiling/unwind/x86_64/call_site.h"

#include "host/profiling/unwind/x86_64/encoding.h"

namespace flame::host::unwind {
namespace {

constexpr uint64_t kLongestCallBytes = 8;  // Without prefixes.
// Decoding that starts inside an instruction nearly always falls into step within this distance.
constexpr uint64_t kRunUpBytes = 32;

bool is_call_of_length(const Instruction& instruction, uint64_t length) {
  return instruction.is_call() && instruction.bytes == length;
}

bool may_end_call(const Code& code, uint64_t end) {
  for (uint64_t length = 2; length <= kLongestCallBytes; ++length) {
    if (is_call_of_length(code.decode(end - length), length)) return true;
  }
  return false;
}

// Where the last instruction before `end` starts, if the first is at `address`.
uint64_t last_start(const Code& code, uint64_t address, uint64_t end) {
  while (true) {
    const uint64_t length = read_x86_encoding(code.bytes_at(address)).length;
    if (length >= end - address) return address;
    address += length;
  }
}

}  // namespace

std::optional<Instruction> x86_call_before(const Code& code, ReturnAddress address) {
  const uint64_t end = address.value;
  if (!may_end_call(code, end)) return std::nullopt;
  // One of these is the start of an instruction, so no real call is missed.
  for (uint64_t back = kRunUpBytes; back < kRunUpBytes + kMaxX86InstructionBytes; ++back) {
    const uint64_t start = last_start(code, end - back, end);
    const Instruction last = code.decode(start);
    if (is_call_of_length(last, end - start)) return last;
  }
  return std::nullopt;
}

}  // namespace flame::host::unwind
