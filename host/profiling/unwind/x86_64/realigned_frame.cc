#include "host/profiling/unwind/x86_64/realigned_frame.h"

#include <dwarf.h>

#include <utility>

namespace flame::host::unwind {
namespace {

using arch::x86_64::kRbp, arch::x86_64::kRip, arch::x86_64::kRsp;
using Kind = Value::Kind;
using Place = SavedRegister::Place;

constexpr int64_t kCfaFromEntry = 8;

Expression word_at(arch::Register base, int64_t offset) {
  return {{DW_OP_bregx, base, static_cast<uint64_t>(offset)}, {DW_OP_deref}};
}

bool is_realigned(const Value& address) {
  return address.is(Kind::kRegister, kX86_64.realigned_sp);
}

bool is_near_entry(const Value& address) {
  return address.is(Kind::kRegister, kRsp);
}

// `base` points into the realigned frame, unless that is out of reach.
bool find_cfa(const AbstractState& state, arch::Register base, Rule& rule) {
  for (const auto& [address, content] : state.slots()) {
    if (!is_realigned(state[base]) || !is_realigned(address) || !is_near_entry(content)) continue;
    Expression cfa = word_at(base, address.offset() - state[base].offset());
    cfa.push_back({DW_OP_plus_uconst, kCfaFromEntry - content.number});
    rule.cfa_is_expression = true;
    rule.expressions.push_back(std::move(cfa));
    return true;
  }
  for (arch::Register reg = 0; reg < kX86_64.general_registers; ++reg) {
    if (!is_near_entry(state[reg])) continue;
    rule.cfa_register = reg;
    rule.cfa_offset = kCfaFromEntry - state[reg].offset();
    return true;
  }
  return false;
}

}  // namespace

SavedRegister saved_at(arch::Register reg, arch::Register base, int64_t offset, Rule& rule) {
  rule.expressions.push_back(word_at(base, offset));
  return {reg, Place::kExpression, static_cast<int64_t>(rule.expressions.size() - 1)};
}

std::optional<Rule> rule_in_realigned_frame(const AbstractState& state) {
  const arch::Register base = is_realigned(state[kRbp]) && state.slot_of(kRbp) ? kRbp : kRsp;
  Rule rule{.kind = Rule::Kind::kCall, .found_by = FoundBy::kInstructions, .return_register = kRip};
  if (!find_cfa(state, base, rule)) return std::nullopt;
  for (arch::Register reg = 0; reg < kX86_64.general_registers; ++reg) {
    if (!contains(kX86_64.callee_saved, reg) || state[reg] == Value::initial(reg)) continue;
    const std::optional<Value> slot = state.slot_of(reg);
    if (slot && is_near_entry(*slot)) {
      rule.saved.push_back({reg, Place::kStack, slot->offset() - kCfaFromEntry});
    } else if (slot && is_realigned(*slot) && is_realigned(state[base])) {
      rule.saved.push_back(saved_at(reg, base, slot->offset() - state[base].offset(), rule));
    } else {
      rule.saved.push_back({reg, Place::kLost});
    }
  }
  rule.saved.push_back({kRip, Place::kStack, -kCfaFromEntry});
  return rule;
}

}  // namespace flame::host::unwind
