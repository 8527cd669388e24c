#include "host/profiling/unwind/lazy_binding.h"

#include "host/profiling/unwind/path_rules.h"

namespace flame::host::unwind {
namespace {

// Runs from `address` up to `until` or the first jump, and gives where it stopped.
uint64_t run_straight(const Code& code, uint64_t address, uint64_t until, AbstractState& state) {
  while (address < until) {
    const Instruction instruction = code.decode(address);
    if (instruction.flow != Flow::kNext && instruction.flow != Flow::kPadding) break;
    for (const Effect& effect : instruction.effects()) state.apply(effect);
    address += instruction.bytes;
  }
  return address;
}

}  // namespace

std::optional<Rule> lazy_binding_rule(const Code& code, AddressRange plt, ProgramCounter address) {
  if (!plt.contains(address.value)) return std::nullopt;
  const Architecture& architecture = code.architecture;
  const uint64_t header_end = plt.start + architecture.plt_header_bytes;
  const AbstractState initial(architecture, kAllRegisters);
  AbstractState state = initial;
  const uint64_t jump = run_straight(code, plt.start, header_end, state);
  if (state[architecture.sp] == initial[architecture.sp]) return std::nullopt;

  // x86-64's loader takes two words, and the header of most linkers leaves the first to the stub.
  const int64_t from_stub =
      architecture.has_link_register() ? 0 : 16 + state[architecture.sp].offset();
  AbstractState in_header = initial;
  in_header.apply({.op = Effect::Op::kAdd,
                   .reg = architecture.sp,
                   .base = architecture.sp,
                   .immediate = -from_stub});
  if (address.value <= jump) {
    run_straight(code, plt.start, address.value, in_header);
    return rule_from_entry(architecture, in_header);
  }
  state = initial;
  const Instruction last =
      code.decode(run_straight(code, address.value, address.value + 16, state));
  const std::optional<Rule> there = rule_from_entry(architecture, in_header);
  if (last.flow != Flow::kJump || last.target != plt.start || !there) return std::nullopt;
  return rule_from_later_rule(architecture, state, *there);
}

}  // namespace flame::host::unwind
