#include "host/unwind/musl_start.h"

#include <algorithm>

#include "host/unwind/analysis.h"

namespace flame::unwinding {
namespace {

constexpr int kArgumentsOfMain = 3;
constexpr uint64_t kMaxArgumentBytes = 12;
constexpr int kMaxExitInstructions = 48;
constexpr size_t kMaxExitGroupOffset = 24;

bool ends_process_at_once(const Code& code, uint64_t function) {
  const Bytes bytes = code.bytes_at(function);
  const std::string_view start(reinterpret_cast<const char*>(bytes.data()),
                               std::min(bytes.size(), kMaxExitGroupOffset));
  const std::string_view load = code.architecture.exit_group_load;
  return !load.empty() && start.find(load) != start.npos;
}

// exit makes a few calls, the last of them of _Exit.
bool is_exit(const Code& code, uint64_t address) {
  for (int count = 0; count < kMaxExitInstructions; ++count) {
    const Instruction instruction = code.decode(address);
    if (instruction.flow == Flow::kReturn || instruction.flow == Flow::kStop) break;
    if (instruction.flow == Flow::kCall && ends_process_at_once(code, instruction.target))
      return true;
    address += instruction.bytes;
  }
  return false;
}

bool only_sets_arguments(const Code& code, uint64_t address, uint64_t end) {
  for (int count = 0; count < kArgumentsOfMain; ++count) {
    const Instruction instruction = code.decode(address);
    if (instruction.flow != Flow::kNext) return false;
    address += instruction.bytes;
  }
  return address == end;
}

bool follows_call_and_arguments(const Code& code, uint64_t address) {
  for (uint64_t back = kArgumentsOfMain; back <= kMaxArgumentBytes; ++back) {
    const std::optional<Instruction> call = call_before(code, ReturnAddress{address - back});
    if (call && call->flow == Flow::kCall && only_sets_arguments(code, address - back, address))
      return true;
  }
  return false;
}

}  // namespace

// It runs the constructors, calls main through a pointer, and hands the result to exit.
bool ends_musl_main(const Code& code, ReturnAddress address) {
  const std::optional<Instruction> call = call_before(code, address);
  if (!call || call->flow != Flow::kIndirectCall) return false;
  Instruction next = code.decode(address.value);
  if (next.flow == Flow::kNext) next = code.decode(address.value + next.bytes);
  return next.flow == Flow::kCall && is_exit(code, next.target) &&
         follows_call_and_arguments(code, address.value - call->bytes);
}

}  // namespace flame::unwinding
