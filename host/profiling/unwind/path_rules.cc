#include "host/profiling/unwind/path_rules.h"

#include <cstdlib>

#include "host/profiling/unwind/vector_length.h"
#include "host/profiling/unwind/x86_64/realigned_frame.h"

namespace flame::host::unwind {
namespace {

using Kind = Value::Kind;
using Place = SavedRegister::Place;

constexpr int64_t kMaxVectorEighths = 1 << 16;

bool is_frame_sized(int64_t offset) {
  const int64_t fixed = with_vector_length(offset, 0);
  return fixed > -kMaxFrameBytes && fixed < kMaxFrameBytes &&
         std::abs(vector_eighths_in(offset)) < kMaxVectorEighths;
}

// Asks `locate` for each register that matters. Nothing unless the result is a possible frame.
template <typename Locate>
std::optional<Rule> make_rule(const Architecture& architecture, arch::Register cfa_register,
                              int64_t cfa_offset, const Locate& locate) {
  if (!is_frame_sized(cfa_offset) || (cfa_register == architecture.sp && cfa_offset < 0))
    return std::nullopt;
  Rule rule{.kind = Rule::Kind::kCall,
            .found_by = FoundBy::kInstructions,
            .cfa_register = cfa_register,
            .return_register = architecture.link,
            .cfa_offset = cfa_offset};
  for (arch::Register reg = 0; reg < kPc; ++reg) {
    if (reg != architecture.link && !contains(architecture.callee_saved, reg)) continue;
    const SavedRegister saved = locate(reg, rule);
    if (saved.place == Place::kLost && reg == architecture.link) return std::nullopt;
    if (saved != SavedRegister{reg, Place::kRegister, reg}) rule.saved.push_back(saved);
  }
  return rule;
}

SavedRegister in_frame(arch::Register reg, uint64_t offset_from_cfa) {
  const auto offset = static_cast<int64_t>(offset_from_cfa);
  if (offset >= 0 || !is_frame_sized(offset)) return {reg, Place::kLost};
  return {reg, Place::kStack, offset};
}

SavedRegister in_register(arch::Register reg, const AbstractState& state) {
  if (state[reg] == Value::initial(reg)) return {reg, Place::kRegister, reg};
  for (arch::Register other = 0; other < kPc; ++other) {
    if (state[other] == Value::initial(reg)) return {reg, Place::kRegister, other};
  }
  return {reg, Place::kLost};
}

}  // namespace

std::optional<Rule> rule_from_exit(const Architecture& architecture, const AbstractState& state,
                                   const Value& return_address) {
  const Value& cfa = state[architecture.sp];
  if (cfa.kind != Kind::kRegister || cfa.reg == architecture.realigned_sp) return std::nullopt;
  // With another stack pointer and another return address, it resumes some other context.
  if (cfa.reg != architecture.sp && return_address.kind == Kind::kRegister &&
      return_address.reg != architecture.link) {
    return std::nullopt;
  }
  const bool is_realigned =
      !architecture.has_link_register() && cfa.reg != architecture.sp && cfa.reg != architecture.fp;
  const auto locate = [&](arch::Register reg, Rule& rule) -> SavedRegister {
    const Value& value = reg == architecture.link ? return_address : state[reg];
    if (value.kind == Kind::kRegister && value.number == 0)
      return {reg, Place::kRegister, value.reg};
    if (is_realigned && reg != architecture.link &&
        (value.is(Kind::kLoaded, architecture.sp) || value.is(Kind::kLoaded, architecture.fp)))
      return saved_at(reg, value.reg, value.offset(), rule);
    if (!value.is(Kind::kLoaded, cfa.reg)) return {reg, Place::kLost};
    // A prologue that has set fp may yet store through sp what the epilogue loads through fp.
    const std::optional<Value> slot = state.slot_of(reg);
    if (slot && slot->reg != cfa.reg && architecture.has_frame_records)
      return {reg, Place::kRegister, reg};
    const bool below_sp = cfa.reg == architecture.sp && value.offset() < 0;
    return below_sp ? SavedRegister{reg, Place::kLost} : in_frame(reg, value.number - cfa.number);
  };
  return make_rule(architecture, cfa.reg, cfa.offset(), locate);
}

// It runs the epilogue that the rule describes.
std::optional<Rule> rule_from_later_rule(const Architecture& architecture, AbstractState state,
                                         const Rule& there) {
  constexpr arch::Register kCfa = kPc;  // No instruction uses it.
  Instruction epilogue;
  const auto run = [&] {
    state.apply(epilogue.effects().front());
    epilogue.effect_count = 0;
  };
  epilogue.add(kCfa, there.cfa_register, there.cfa_offset);
  run();
  for (const SavedRegister& saved : there.saved) {
    if (saved.place == Place::kStack) {
      epilogue.load(saved.reg, kCfa, saved.operand, architecture.word_bytes);
    } else {
      epilogue.clobber(saved.reg);
    }
    run();
  }
  epilogue.add(architecture.sp, kCfa, 0);
  run();
  return rule_from_exit(architecture, state, state[there.return_register]);
}

std::optional<Rule> rule_from_entry(const Architecture& architecture, const AbstractState& state) {
  const uint64_t cfa = architecture.call_pushes_bytes;
  const auto slot_of = [&](arch::Register reg) -> std::optional<uint64_t> {
    if (reg == architecture.link && cfa != 0) return 0;
    const std::optional<Value> slot = state.slot_of(reg);
    return slot && slot->reg == architecture.sp ? std::optional(slot->number) : std::nullopt;
  };
  const auto is_in_frame = [&](arch::Register reg) {
    return state[reg].is(Kind::kRegister, architecture.sp);
  };
  // Another path may have called alloca, so a frame pointer is the safer base.
  const bool has_record =
      architecture.has_frame_records && is_in_frame(architecture.fp) &&
      slot_of(architecture.link) == state[architecture.fp].number + architecture.record_offset + 8;
  arch::Register base = has_record ? architecture.fp : architecture.sp;
  if (!architecture.has_frame_records && !is_in_frame(base))
    base = is_in_frame(architecture.other_fp) ? architecture.other_fp : architecture.fp;
  if (!is_in_frame(base))
    return architecture.has_link_register() ? std::nullopt : rule_in_realigned_frame(state);
  return make_rule(architecture, base, static_cast<int64_t>(cfa - state[base].number),
                   [&](arch::Register reg, const Rule&) -> SavedRegister {
                     if (const auto slot = slot_of(reg)) return in_frame(reg, *slot - cfa);
                     return in_register(reg, state);
                   });
}

bool has_lost_link(const Architecture& architecture, const AbstractState& state) {
  const arch::Register link = architecture.link;
  // Where it is on the stack, it goes with that.
  if (!architecture.has_link_register()) return state[architecture.sp].kind == Kind::kLoaded;
  return state[link].kind == Kind::kLoaded && !state.slot_of(link) &&
         in_register(link, state).place == Place::kLost;
}

bool has_return_address_on_stack(const Rule& rule) {
  const SavedRegister* saved = rule.find(rule.return_register);
  return saved != nullptr && saved->place == Place::kStack;
}

bool has_return_address_below_sp(const Architecture& architecture, const Rule& rule) {
  return rule.kind == Rule::Kind::kCall && !rule.cfa_is_expression &&
         rule.cfa_register == architecture.sp && has_return_address_on_stack(rule) &&
         rule.cfa_offset < -rule.find(rule.return_register)->operand;
}

bool is_entry_rule(const Architecture& architecture, const Rule& rule) {
  return rule.kind == Rule::Kind::kCall && !rule.cfa_is_expression &&
         rule.cfa_register == architecture.sp &&
         rule.cfa_offset == architecture.call_pushes_bytes &&
         (!architecture.has_link_register() || rule.find(rule.return_register) == nullptr);
}

bool contradict(const Rule& one, const Rule& other) {
  if (one.cfa_register == other.cfa_register && one.cfa_offset != other.cfa_offset) return true;
  return has_return_address_on_stack(one) && has_return_address_on_stack(other) &&
         *one.find(one.return_register) != *other.find(other.return_register);
}

}  // namespace flame::host::unwind
