#include "host/profiling/unwind/helper_code.h"

#include <algorithm>

#include "host/profiling/unwind/path_rules.h"

namespace flame::host::unwind {
namespace {

constexpr int kMaxHelperInstructions = 96;

// The register through which straight code from `address` returns, if it leaves that one alone.
template <typename Apply>
std::optional<arch::Register> run_to_return(const Code& code, uint64_t address, Apply apply) {
  if (!code.architecture.has_link_register()) return std::nullopt;
  arch::RegisterSet written = 0;
  for (int count = 0; count < kMaxHelperInstructions; ++count) {
    const Instruction instruction = code.decode(address);
    for (const Effect& effect : instruction.effects()) {
      if (effect.op != Effect::Op::kStore) written |= arch::set_of(effect.reg);
      if (effect.op == Effect::Op::kLoadList) written |= effect.list;
      apply(effect);
    }
    if (instruction.flow == Flow::kReturn && !contains(written, instruction.target_register))
      return instruction.target_register;
    if (instruction.flow == Flow::kJump) {
      address = instruction.target;
    } else if (instruction.flow == Flow::kNext || instruction.flow == Flow::kPadding) {
      address += instruction.bytes;
    } else {
      break;
    }
    if (instruction.may_skip_bytes != 0) break;
  }
  return std::nullopt;
}

// How far straight code from `address` moves sp before it returns. 0 if that is unknown.
int64_t sp_change(const Code& code, uint64_t address) {
  const Architecture& architecture = code.architecture;
  AbstractState state(architecture, kAllRegisters);
  const bool returns =
      run_to_return(code, address, [&](const Effect& effect) { state.apply(effect); }).has_value();
  const Value& sp = state[architecture.sp];
  return returns && sp.is(Value::Kind::kRegister, architecture.sp) ? sp.offset() : 0;
}

}  // namespace

bool calls_helper(const Code& code, const Instruction& call) {
  if (call.flow != Flow::kCall) return call.flow == Flow::kHelperCall;
  const Architecture& architecture = code.architecture;
  bool moves_sp = false;
  const auto watch_sp = [&](const Effect& effect) { moves_sp |= effect.reg == architecture.sp; };
  if (run_to_return(code, call.target, watch_sp) != architecture.link) return false;
  return !moves_sp || sp_change(code, call.target) != 0;  // An ordinary function undoes its frame.
}

bool helper_grows_stack(const Code& code, uint64_t address) {
  return sp_change(code, address) < 0;
}

std::optional<arch::Register> helper_return_register(const Code& code, ProgramCounter address) {
  const std::optional<arch::Register> reg =
      run_to_return(code, address.value, [](const Effect&) {});
  return reg != code.architecture.link || helper_grows_stack(code, address.value) ? reg
                                                                                  : std::nullopt;
}

}  // namespace flame::host::unwind
