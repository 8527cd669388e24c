#include "host/profiling/unwind/analysis.h"

#include <algorithm>
#include <utility>

#include "host/profiling/unwind/path_walker.h"

namespace flame::host::unwind {
namespace {

using Kind = Value::Kind;
using Place = SavedRegister::Place;

constexpr arch::RegisterSet kAllRegisters = arch::set_of(0, kPc - 1);
constexpr size_t kMaxProloguesTried = 6;

bool is_frame_sized(int64_t offset) {
  return offset > -kMaxFrameBytes && offset < kMaxFrameBytes;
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
    const SavedRegister saved = locate(reg);
    if (saved.place == Place::kLost && reg == architecture.link) return std::nullopt;
    if (saved != SavedRegister{reg, Place::kRegister, reg}) rule.saved.push_back(saved);
  }
  return rule;
}

SavedRegister in_frame(arch::Register reg, uint64_t offset_from_cfa) {
  const auto offset = static_cast<int64_t>(offset_from_cfa);
  if (offset >= 0 || !is_frame_sized(offset)) return {reg, Place::kLost};
  return {reg, Place::kStack, static_cast<int32_t>(offset)};
}

// From the state in which a path leaves the function: what it has then is the caller's.
std::optional<Rule> rule_from_exit(const Architecture& architecture, const AbstractState& state,
                                   const Value& return_address) {
  const Value& cfa = state[architecture.sp];
  if (cfa.kind != Kind::kRegister) return std::nullopt;
  return make_rule(architecture, cfa.reg, cfa.offset(), [&](arch::Register reg) -> SavedRegister {
    const Value& value = reg == architecture.link ? return_address : state[reg];
    if (value.kind == Kind::kRegister && value.number == 0)
      return {reg, Place::kRegister, value.reg};
    if (!value.is(Kind::kLoaded, cfa.reg)) return {reg, Place::kLost};
    // A prologue that has set fp may yet store through sp what the epilogue loads through fp.
    const std::optional<Value> slot = state.slot_of(reg);
    if (slot && slot->reg != cfa.reg) return {reg, Place::kRegister, reg};
    const bool below_sp = cfa.reg == architecture.sp && value.offset() < 0;
    return below_sp ? SavedRegister{reg, Place::kLost} : in_frame(reg, value.number - cfa.number);
  });
}

// From the state in which a path from the function's entry arrives.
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
  if (!is_in_frame(base)) return std::nullopt;
  return make_rule(architecture, base, static_cast<int64_t>(cfa - state[base].number),
                   [&](arch::Register reg) -> SavedRegister {
                     if (const auto slot = slot_of(reg)) return in_frame(reg, *slot - cfa);
                     return state[reg] == Value::initial(reg)
                                ? SavedRegister{reg, Place::kRegister, reg}
                                : SavedRegister{reg, Place::kLost};
                   });
}

bool has_return_address_on_stack(const Rule& rule) {
  const SavedRegister* saved = rule.find(rule.return_register);
  return saved != nullptr && saved->place == Place::kStack;
}

class Analysis {
 public:
  Analysis(const Code& code, const CodeMap& map, CodeAddress address)
      : code_(code), architecture_(code.architecture), map_(map), address_(address) {}

  std::optional<Rule> run() {
    walk_to_exit();
    if (to_exit_ && exit_is_certain_) return to_exit_;
    walk_from_entries();
    if (to_exit_ && from_entry_ && contradict(*to_exit_, *from_entry_)) return std::nullopt;
    if (to_exit_) return to_exit_;
    if (from_entry_) return from_entry_;
    return at_dispatch_ ? at_dispatch_ : as_tail_call_;
  }

 private:
  void walk_to_exit() {
    Path start{address_.value(), AbstractState(architecture_, kAllRegisters)};
    if (address_.is_return()) {
      const std::optional<Instruction> call = call_before(code_, ReturnAddress{address_.value()});
      if (!call || !map_.returns(*call, address_.value())) return;
      start.state.return_from_call();
      start.assumptions = 1;
    }
    const auto at_exit = [&](const Path& path, const Value& return_address) {
      to_exit_ = rule_from_exit(architecture_, path.state, return_address);
      exit_is_certain_ = path.assumptions == 0;
      return to_exit_.has_value();
    };
    const auto at_unknown_jump = [&](const Path& path) {
      const std::optional<Rule> rule =
          rule_from_exit(architecture_, path.state, path.state[architecture_.link]);
      if (!rule) return;
      // Only an epilogue reloads the return address and shrinks the stack.
      if (has_return_address_on_stack(*rule) || !as_tail_call_) as_tail_call_ = rule;
    };
    walk_paths(code_, map_, std::move(start), {nullptr, at_exit, at_unknown_jump});
  }

  // The nearest prologue is the likeliest to be this function's own.
  void walk_from_entries() {
    const uint64_t start = map_.between_starts(address_.lookup()).start;
    const auto prologues = map_.prologues_in({start + 1, address_.lookup() + 1});
    const auto nearest = prologues.last(std::min<size_t>(prologues.size(), kMaxProloguesTried));
    for (auto prologue = nearest.rbegin(); prologue != nearest.rend(); ++prologue) {
      if (walk_from(*prologue, false)) return;
    }
    if (start != 0) walk_from(start, true);
  }

  bool walk_from(uint64_t entry, bool is_known_start) {
    // What grows the stack without saving the return address may be the middle of a function.
    const auto rule_for = [&](const Path& path) {
      std::optional<Rule> rule = rule_from_entry(architecture_, path.state);
      const bool needs_saved = !is_known_start || address_.is_return();
      if (rule && needs_saved && !has_return_address_on_stack(*rule)) rule.reset();
      return rule;
    };
    const AddressRange function = map_.between_starts(entry);
    bool passed_address = false;
    bool arrived = false;
    std::optional<Rule> dispatch;
    const auto at_instruction = [&](const Path& path, const Instruction& instruction) {
      passed_address |= path.address > address_.lookup() && function.contains(path.address);
      // A thread in a system call stands after it, even in one that never returns.
      const bool is_in_call = instruction.flow == Flow::kSystemCall && !address_.is_return() &&
                              path.address + instruction.bytes == address_.value();
      arrived = is_in_call || address_.lookup() - path.address < instruction.bytes;
      if (arrived) from_entry_ = rule_for(path);
      return arrived;
    };
    const auto at_unknown_jump = [&](const Path& path) {
      if (!dispatch && path.state[architecture_.sp] != Value::initial(architecture_.sp))
        dispatch = rule_for(path);
    };
    walk_paths(code_, map_, {entry, AbstractState(architecture_, kAllRegisters)},
               {at_instruction, nullptr, at_unknown_jump});
    // Code inside a function that no path reaches is a case of its computed jump.
    if (!arrived && passed_address && !at_dispatch_) at_dispatch_ = dispatch;
    return from_entry_.has_value();
  }

  const Code& code_;
  const Architecture& architecture_;
  const CodeMap& map_;
  CodeAddress address_;
  std::optional<Rule> to_exit_;
  bool exit_is_certain_ = false;
  std::optional<Rule> from_entry_;
  std::optional<Rule> at_dispatch_;
  std::optional<Rule> as_tail_call_;
};

}  // namespace

bool contradict(const Rule& one, const Rule& other) {
  if (one.cfa_register == other.cfa_register && one.cfa_offset != other.cfa_offset) return true;
  return has_return_address_on_stack(one) && has_return_address_on_stack(other) &&
         *one.find(one.return_register) != *other.find(other.return_register);
}

std::optional<Instruction> call_before(const Code& code, ReturnAddress address) {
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

std::optional<Rule> analyze(const Code& code, const CodeMap& map, CodeAddress address) {
  return Analysis(code, map, address).run();
}

}  // namespace flame::host::unwind
