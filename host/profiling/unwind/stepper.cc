#include "host/profiling/unwind/stepper.h"

#include <dwarf.h>

#include <algorithm>
#include <utility>

namespace flame::host::unwind {
namespace {

using Place = SavedRegister::Place;

// argc, then argv and envp, whose strings lie in order above them, then the auxiliary vector. The
// agent turns small numbers into 1.
bool starts_with_arguments(const StackCopy& stack, uint64_t address) {
  constexpr uint64_t kMaxAuxiliaryType = 64;
  constexpr int kAuxiliaryEntriesChecked = 8;
  const auto next = [&] {
    return stack.read(std::exchange(address, address + stack.word_bytes)).value_or(1);
  };
  const uint64_t argc = next();
  uint64_t string = address;
  const auto count_strings = [&]() -> std::optional<uint64_t> {
    for (uint64_t count = 0;; ++count) {
      const uint64_t pointer = next();
      if (pointer == 0) return count;
      if (pointer <= std::exchange(string, pointer)) return std::nullopt;
    }
  };
  const std::optional<uint64_t> arguments = count_strings();
  if (arguments.value_or(0) == 0 || (argc != 1 && argc != *arguments) || !count_strings())
    return false;
  for (int entry = 0; entry < kAuxiliaryEntriesChecked; ++entry, next()) {
    if (next() - 1 >= kMaxAuxiliaryType) return false;
  }
  return true;
}

bool reads_memory(const Expression& expression) {
  return std::ranges::count(expression, DW_OP_deref, &ExpressionStep::opcode) > 0;
}

}  // namespace

Stepper::Stepper(const Architecture& architecture, const Registers& registers,
                 const UserState& state, uint64_t code_end)
    : architecture_(architecture),
      registers_(registers),
      stack_{registers.values[architecture.sp], state.stack, architecture.word_bytes,
             state.outer_stack},
      floor_(stack_.start),
      address_(ProgramCounter{architecture.code_at(registers.values[kPc])}),
      code_mask_(architecture.return_address_mask(code_end)),
      vector_bytes_(state.vector_bytes) {}

std::optional<uint64_t> Stepper::find_cfa(const Rule& rule) const {
  if (rule.cfa_is_expression)
    return evaluate(rule.expressions.front(), registers_, stack_, std::nullopt);
  if (rule.cfa_register == architecture_.sp && !sp_is_exact_) {
    // The frame pointer points at its own slot, and the rule says how far that is from the CFA.
    const SavedRegister* saved = rule.find(architecture_.fp);
    const std::optional<uint64_t> fp = registers_.get(architecture_.fp);
    if (saved == nullptr || saved->place != Place::kStack || !fp) return std::nullopt;
    return *fp - bytes(saved->operand);
  }
  if (!contains(registers_.known, rule.cfa_register)) return std::nullopt;
  return registers_.values[rule.cfa_register] + bytes(rule.cfa_offset);
}

void Stepper::restore(const Rule& rule, uint64_t cfa) {
  // Rules that read registers must see this frame's, so they go first. They are rare.
  std::optional<Registers> before;
  for (const SavedRegister& saved : rule.saved) {
    if (saved.place == Place::kStack) continue;
    if (!before) before = registers_;
    std::optional<uint64_t> value;
    if (saved.place == Place::kRegister) value = before->get(saved.operand);
    if (saved.place == Place::kExpression)
      value = evaluate(rule.expressions[saved.operand], *before, stack_, cfa);
    registers_.known &= ~arch::set_of(saved.reg);
    if (value) registers_.set(saved.reg, *value);
  }
  registers_.set(architecture_.sp, cfa);
  for (const SavedRegister& saved : rule.saved) {
    if (saved.place != Place::kStack) continue;
    const uint64_t slot = cfa + bytes(saved.operand);
    if (const std::optional<uint64_t> value = stack_.read(slot)) {
      registers_.set(saved.reg, *value);
    } else if (slot >= floor_) {  // Below that, an epilogue has already popped it.
      registers_.known &= ~arch::set_of(saved.reg);
      beyond_copy_ |= arch::set_of(saved.reg);
    }
  }
}

void Stepper::forget_caller_saved(arch::Register return_register) {
  // The link register outlives only a helper that returns through another.
  const arch::RegisterSet kept = architecture_.callee_saved | arch::set_of(architecture_.sp) |
                                 arch::set_of(architecture_.link);
  registers_.known &= kept & ~arch::set_of(return_register);
}

void Stepper::restore_deferred() {
  if (deferred_count_ == 0) return;
  for (const DeferredStep& step : std::span(deferred_.data(), deferred_count_))
    restore(*step.rule, step.cfa);
  deferred_count_ = 0;
  forget_caller_saved(architecture_.link);
  arrive(address_);
}

std::optional<StackEnd> Stepper::step_by_rule(const Rule& rule) {
  // The usual end of a truncated stack needs no other register.
  if (rule.link_slot != 0 && rule.cfa_register == architecture_.sp && sp_is_exact_) {
    const uint64_t slot = registers_.values[architecture_.sp] + rule.cfa_offset + rule.link_slot;
    if (slot >= floor_ && !stack_.read(slot)) return StackEnd::kStackCopyEnded;
  }
  if (rule.needs_vector_length && vector_bytes_ == 0) return StackEnd::kNoVectorLength;
  restore_deferred();
  const std::optional<uint64_t> cfa = find_cfa(rule);
  if (!cfa) {
    const bool for_want_of_stack = rule.cfa_is_expression
                                       ? beyond_copy_ != 0 || reads_memory(rule.expressions.front())
                                       : contains(beyond_copy_, rule.cfa_register);
    return for_want_of_stack ? StackEnd::kStackCopyEnded : StackEnd::kNoRule;
  }
  const bool is_signal = rule.kind == Rule::Kind::kSignal;
  if (!is_signal && *cfa < registers_.values[architecture_.sp]) return StackEnd::kBadCaller;
  restore(rule, *cfa);
  sp_is_exact_ = true;

  const std::optional<uint64_t> pc = registers_.get(rule.return_register);
  if (!pc)
    return contains(beyond_copy_, rule.return_register) ? StackEnd::kStackCopyEnded
                                                        : StackEnd::kNoRule;
  if (is_signal) {
    floor_ = registers_.values[architecture_.sp];
    arrive(ProgramCounter{architecture_.code_at(*pc)});
    return std::nullopt;
  }
  // makecontext ends its stacks with a zeroed register. A zero from memory may be any mistake.
  if (*pc == 0 && rule.found_by == FoundBy::kCfi) {
    const SavedRegister* saved = rule.find(rule.return_register);
    if (saved != nullptr && saved->place == Place::kRegister) return StackEnd::kRoot;
  }
  if (address_.is_return()) {
    forget_caller_saved(rule.return_register);
  } else {  // The caller of outlined code may keep its own return address in any register.
    registers_.known &= ~arch::set_of(rule.return_register);
  }
  arrive(without_signature(*pc));
  return std::nullopt;
}

std::optional<StackEnd> Stepper::step_by_frame_pointer() {
  if (!architecture_.has_frame_records) return StackEnd::kNoRule;
  restore_deferred();
  const std::optional<uint64_t> fp = registers_.get(architecture_.fp);
  if (!fp || *fp % 8 != 0) return StackEnd::kNoRule;
  const uint64_t record = *fp + architecture_.record_offset;
  if (record < registers_.values[architecture_.sp]) return StackEnd::kNoRule;
  std::optional<uint64_t> caller_fp = stack_.read(record);
  std::optional<uint64_t> pc = stack_.read(record + 8);
  if (!caller_fp || !pc) return StackEnd::kNoRule;
  // GCC's RISC-V leaves save only the frame pointer, where the return address would be.
  if (architecture_.record_offset < 0 && !address_.is_return() && *pc > *fp &&
      stack_.read(*pc - 8)) {
    caller_fp = pc;
    pc = registers_.get(architecture_.link);
    if (!pc) return StackEnd::kNoRule;
  }
  registers_.known = 0;
  registers_.set(architecture_.fp, *caller_fp);
  registers_.set(architecture_.sp, record + 16);
  sp_is_exact_ = architecture_.record_tops_frame;
  arrive(without_signature(*pc));
  return std::nullopt;
}

bool Stepper::is_at_initial_sp() const {
  // The entry code may have rounded it down.
  const uint64_t sp = registers_.values[architecture_.sp];
  return starts_with_arguments(stack_, sp) || starts_with_arguments(stack_, sp + stack_.word_bytes);
}

void Stepper::arrive(CodeAddress address) {
  address_ = address;
  registers_.set(kPc, address.value());
}

}  // namespace flame::host::unwind
