#include "host/profiling/unwind/analysis.h"

#include <algorithm>
#include <utility>

#include "host/profiling/unwind/path_rules.h"
#include "host/profiling/unwind/path_walker.h"
#include "host/profiling/unwind/x86_64/call_site.h"
#include "host/profiling/unwind/x86_64/prologue.h"

namespace flame::host::unwind {
namespace {

constexpr size_t kMaxProloguesTried = 6;

class Analysis {
 public:
  Analysis(const Code& code, const CodeMap& map, CodeAddress address, HelperReturn helper = {})
      : code_(code),
        architecture_(code.architecture),
        map_(map),
        address_(address),
        helper_(helper) {}

  std::optional<Rule> run() {
    walk_to_exit();
    if (to_exit_ && exit_is_certain_ && to_exit_->cfa_register == architecture_.sp) return to_exit_;
    walk_from_entries();
    // It has most likely run on from a call that never returns, into the next function.
    if (exit_is_unaligned_ && from_entry_) return from_entry_;
    if (to_exit_ && from_entry_) return combine(*to_exit_, *from_entry_);
    if (to_exit_) return to_exit_;
    if (from_entry_) return from_entry_;
    if (at_dispatch_) return at_dispatch_;
    if (is_switching_) return Rule{.kind = Rule::Kind::kSwitching};
    if (as_tail_call_ && !block_needs_frame()) return as_tail_call_;
    return as_tail_call_ || jumps_in_frame_ ? nearest_dispatch_ : std::nullopt;
  }

 private:
  std::optional<Rule> combine(Rule to_exit, const Rule& from_entry) const {
    const bool has_same_base = to_exit.cfa_register == from_entry.cfa_register;
    // With the same CFA, they may each have found one of two copies of the return address.
    if (has_same_base ? to_exit.cfa_offset != from_entry.cfa_offset
                      : contradict(to_exit, from_entry)) {
      return exit_is_certain_ ? std::optional(to_exit) : std::nullopt;
    }
    // The walk ahead cannot tell where a store goes whose base was set before the walk began.
    const bool is_surer = entry_is_certain_ || !has_return_address_on_stack(to_exit);
    if (is_surer && from_entry.expressions.empty()) to_exit.saved = from_entry.saved;
    return to_exit;
  }

  // Nothing after a call that never returns.
  std::optional<Path> path_from(CodeAddress address) const {
    Path start{address.value(), AbstractState(architecture_, kAllRegisters)};
    if (helper_.address != 0) start.enter_helper(helper_);
    if (!address.is_return()) return start;
    const std::optional<Instruction> call = call_before(code_, ReturnAddress{address.value()});
    if (!call || !map_.returns(*call, address.value())) return std::nullopt;
    start.state.return_from_call();
    start.assumptions = 1;
    return start;
  }

  // Nothing if the jump cannot be one, since the path needs registers that its caller owns.
  std::optional<Rule> rule_of_tail_call(AbstractState state) const {
    state.pop_return_address();
    std::optional<Rule> rule = rule_from_exit(architecture_, state, state[architecture_.link]);
    if (!rule || state.made_unaligned_call()) return std::nullopt;
    for (arch::Register reg = 0; reg < kPc; ++reg) {
      const SavedRegister* saved = rule->find(reg);
      if (saved != nullptr ? saved->place == SavedRegister::Place::kLost
                           : contains(state.used(), reg))
        return std::nullopt;
    }
    return rule;
  }

  void walk_to_exit() {
    std::optional<Path> start = path_from(address_);
    if (!start) return;
    const auto at_exit = [&](const Path& path, const Value& return_address) {
      to_exit_ = rule_from_exit(architecture_, path.state, return_address);
      exit_is_unaligned_ = path.state.made_unaligned_call();
      exit_is_certain_ = path.assumptions == 0;
      return to_exit_.has_value();
    };
    const auto at_unknown_jump = [&](const Path& path) {
      const std::optional<Rule> rule = rule_of_tail_call(path.state);
      jumps_in_frame_ |= !rule;
      // Only an epilogue reloads the return address and shrinks the stack.
      if (!rule || (as_tail_call_ && is_entry_rule(architecture_, *rule))) return;
      as_tail_call_ = rule;
      tail_call_end_ = path.address;
    };
    walk_paths(code_, map_, *std::move(start), {nullptr, at_exit, at_unknown_jump});
  }

  // The last few instructions of an interpreter's dispatch look like a tail call by themselves.
  bool block_needs_frame() const {
    const uint64_t block = map_.block_start(address_.lookup());
    if (!is_entry_rule(architecture_, *as_tail_call_) || block == 0) return false;
    std::optional<Path> start = path_from(ReturnAddress{block});
    if (!start) start = path_from(ProgramCounter{block});
    bool needs_frame = false;
    const auto at_unknown_jump = [&](const Path& path) {
      if (path.address == tail_call_end_) needs_frame = !rule_of_tail_call(path.state);
    };
    walk_paths(code_, map_, *std::move(start), {.at_unknown_jump = at_unknown_jump});
    return needs_frame;
  }

  // Whether a path that has come this far goes on to save the return address before any call.
  bool saves_link_ahead(const Path& from) const {
    bool saves = false;
    const auto at_instruction = [&](const Path& path, const Instruction&) {
      return saves = path.state.slot_of(architecture_.link).has_value();
    };
    walk_paths(code_, map_, from,
               {at_instruction, nullptr, nullptr, nullptr, [](const Path&) { return false; }});
    return saves;
  }

  // The nearest prologue is the likeliest to be this function's own.
  void walk_from_entries() {
    const uint64_t inside = helper_.address != 0 ? helper_.address - 1 : address_.lookup();
    const uint64_t start = map_.between_starts(inside).start;
    const auto prologues = map_.prologues_in({start + 1, inside + 1});
    const auto nearest = prologues.last(std::min<size_t>(prologues.size(), kMaxProloguesTried));
    if (start != 0 && !nearest.empty() && has_frame_record_from(start)) return;
    for (auto prologue = nearest.rbegin(); prologue != nearest.rend(); ++prologue) {
      if (walk_from(*prologue, false)) return;
    }
    if (start != 0) walk_from(start, true);
  }

  // Where calls push, what looks like a prologue may be the middle of a function that moves sp as
  // it likes, as V8's built-in functions do.
  bool has_frame_record_from(uint64_t start) {
    if (architecture_.has_link_register()) return false;
    Analysis trial(code_, map_, address_);
    if (!trial.walk_from(start, true) || trial.from_entry_->cfa_register != architecture_.fp ||
        trial.from_entry_->cfa_is_expression) {
      return false;
    }
    from_entry_ = trial.from_entry_;
    return true;
  }

  bool walk_from(uint64_t entry, bool is_known_start) {
    // What grows the stack without saving the return address may be the middle of a function.
    const auto rule_for = [&](const Path& path) {
      std::optional<Rule> rule = rule_from_entry(architecture_, path.state);
      if (!rule || has_return_address_on_stack(*rule)) return rule;
      if (address_.is_return() || !(is_known_start || saves_link_ahead(path))) rule.reset();
      return rule;
    };
    const AddressRange function = map_.between_starts(entry);
    bool passed_address = false;
    bool arrived = false;
    bool began_midway = false;
    std::optional<Rule> dispatch;
    const auto at_instruction = [&](const Path& path, const Instruction& instruction) {
      if (path.helper_return != helper_.address) return false;
      passed_address |= path.address > address_.lookup() && function.contains(path.address);
      // A thread in a system call stands after it, even in one that never returns.
      const bool is_in_call = instruction.flow == Flow::kSystemCall && !address_.is_return() &&
                              path.address + instruction.bytes == address_.value();
      arrived = is_in_call || address_.lookup() - path.address < instruction.bytes;
      if (!arrived) return false;
      from_entry_ = rule_for(path);
      entry_is_certain_ = path.assumptions == 0;
      is_switching_ = is_known_start && has_lost_link(architecture_, path.state);
      return true;
    };
    const auto at_unknown_jump = [&](const Path& path) {
      if (dispatch || path.state[architecture_.sp] == Value::initial(architecture_.sp)) return;
      dispatch = rule_for(path);
      began_midway = !dispatch;
    };
    walk_paths(code_, map_, {entry, AbstractState(architecture_, kAllRegisters)},
               {at_instruction, nullptr, at_unknown_jump});
    // Code inside a function that no path reaches is a case of its computed jump.
    if (!arrived && passed_address && !at_dispatch_) at_dispatch_ = dispatch;
    if (!began_midway && !std::exchange(has_walked_from_entry_, true)) nearest_dispatch_ = dispatch;
    return from_entry_.has_value();
  }

  const Code& code_;
  const Architecture& architecture_;
  const CodeMap& map_;
  CodeAddress address_;
  HelperReturn helper_;
  std::optional<Rule> to_exit_;
  bool exit_is_certain_ = false;
  bool exit_is_unaligned_ = false;
  std::optional<Rule> from_entry_;
  bool entry_is_certain_ = false;
  bool has_walked_from_entry_ = false;
  bool is_switching_ = false;
  std::optional<Rule> at_dispatch_;
  std::optional<Rule> nearest_dispatch_;  // It may be another function's.
  std::optional<Rule> as_tail_call_;
  uint64_t tail_call_end_ = 0;
  bool jumps_in_frame_ = false;
};

}  // namespace

std::optional<Instruction> call_before(const Code& code, ReturnAddress address) {
  if (!code.architecture.has_link_register()) return x86_call_before(code, address);
  const uint8_t alignment = code.architecture.instruction_alignment;
  if (address.value % alignment != 0) return std::nullopt;
  // The longest first, since the end of a direct call can read as an indirect one.
  for (int length = 8; length >= 2; length -= alignment) {
    const Instruction instruction = code.decode(address.value - length);
    if (instruction.bytes == length &&
        (instruction.is_call() || instruction.flow == Flow::kHelperCall))
      return instruction;
  }
  return std::nullopt;
}

ProgramCounter walk_start(const Code& code, ProgramCounter address) {
  if (!code.architecture.has_link_register()) return {x86_walk_start(code, address.value)};
  // RISC-V's far jumps and calls are decoded whole, though they are two instructions.
  return {address.value - (code.decode(address.value - 4).bytes == 8 ? 4 : 0)};
}

std::optional<Rule> analyze(const Code& code, const CodeMap& map, CodeAddress address) {
  if (address.is_return()) {
    // Outlined code leaves the other registers as they are, and may even move the stack pointer.
    const std::optional<Instruction> call = call_before(code, ReturnAddress{address.value()});
    if (call && calls_helper(code, *call)) address = ProgramCounter{address.value()};
  }
  if (!address.is_return()) address = walk_start(code, ProgramCounter{address.value()});
  return Analysis(code, map, address).run();
}

std::optional<Rule> analyze_in_helper(const Code& code, const CodeMap& map, ProgramCounter address,
                                      HelperReturn helper) {
  return Analysis(code, map, address, helper).run();
}

}  // namespace flame::host::unwind
