#include "host/profiling/unwind/table_check.h"

#include <algorithm>
#include <utility>

#include "host/profiling/unwind/analysis.h"
#include "host/profiling/unwind/path_rules.h"
#include "host/profiling/unwind/path_walker.h"

namespace flame::host::unwind {
namespace {

constexpr int kMaxHookInstructions = 4;

// At a call, which overwrites the link register.
bool loses_link(const Architecture& architecture, const Rule& rule) {
  return rule.kind == Rule::Kind::kCall && rule.return_register == architecture.link &&
         rule.find(architecture.link) == nullptr;
}

// LLVM's outliner deletes the directives of what it takes, which may be all or only the first.
bool omits_frame_at_call(const Architecture& architecture, const Rule& rule) {
  return loses_link(architecture, rule) || has_return_address_below_sp(architecture, rule);
}

bool is_plain(const Rule& rule) {
  return rule.kind == Rule::Kind::kCall && !rule.cfa_is_expression;
}

bool misleads(const Architecture& architecture, const Rule& stated, const Rule& found) {
  if (found.kind == Rule::Kind::kSwitching && !architecture.has_link_register())
    return stated.cfa_register == architecture.sp;
  // As in longjmp, whose table describes the frame that it will resume, in a buffer.
  const bool is_off_stack = stated.cfa_register != architecture.sp &&
                            !contains(architecture.callee_saved, stated.cfa_register);
  const SavedRegister* link = stated.find(stated.return_register);
  if (is_off_stack || (link != nullptr && link->place == SavedRegister::Place::kLost)) return true;
  if (found.kind == Rule::Kind::kSwitching) return loses_link(architecture, stated);
  // GCC's table goes on reading registers through the frame pointer of a realigned frame.
  const SavedRegister* fp = stated.find(architecture.fp);
  if (fp != nullptr && fp->place == SavedRegister::Place::kExpression &&
      found.find(architecture.fp) == nullptr)
    return true;
  if (found.cfa_is_expression) return false;
  // LLVM may say that fp is saved only after it has changed.
  if (fp == nullptr && found.find(architecture.fp) != nullptr) return true;
  if (stated.cfa_register == found.cfa_register) return contradict(stated, found);
  if (stated.cfa_register == architecture.sp) return true;
  // The frame pointer is the caller's again.
  return found.find(stated.cfa_register) == nullptr;
}

// The debuggers' hook, which comes after the registers are installed.
bool does_nothing(const Code& code, uint64_t function) {
  return code.flow_ahead(function, kMaxHookInstructions) == Flow::kReturn;
}

// libgcc ends a throw by copying the handler's registers over those that _Unwind_RaiseException or
// its kin saved, the return address among them, and then leaves with the handler's stack pointer.
// Whether no other call comes between `address` and that.
bool installs_handler(const Code& code, AddressRange function, uint64_t address) {
  const Architecture& architecture = code.architecture;
  std::optional<uint64_t> next = address;
  bool installs = false;
  const auto moves_stack = [&](const Path& path) {
    const Value& sp = path.state[architecture.sp];
    return installs = !sp.is(Value::Kind::kRegister, architecture.sp) &&
                      !sp.is(Value::Kind::kRegister, architecture.fp);
  };
  const auto at_call = [&](const Path& path) {
    const Instruction call = code.decode(path.address);
    if (call.flow == Flow::kCall && does_nothing(code, call.target))
      next = path.address + call.bytes;
    return false;
  };
  for (int walks = 0; walks < 2 && next && !installs; ++walks) {
    walk_paths(
        code, CodeMap(function),
        {*std::exchange(next, std::nullopt), AbstractState(architecture, kAllRegisters)},
        {.at_instruction = [&](const Path& path, const Instruction&) { return moves_stack(path); },
         .at_call = at_call});
  }
  return installs;
}

class TableCheck {
 public:
  TableCheck(const Code& code, const CfiTable& table, AddressRange function)
      : code_(code), architecture_(code.architecture), table_(table), function_(function) {}

  // From the nearest return, or the nearest call, where the table is believed.
  std::optional<Rule> from_ahead(uint64_t address) {
    std::optional<Rule> found;
    const auto at_exit = [&](const Path& path, const Value& return_address) {
      found = rule_from_exit(architecture_, path.state, return_address);
      return found.has_value();
    };
    const auto at_call = [&](const Path& path) {
      const std::optional<Rule> there = table_.rule_at(path.address);
      if (!there || !is_plain(*there)) return false;
      if (omits_frame_at_call(architecture_, *there)) {
        omits_frame_ |= function_.contains(path.address);
        return false;
      }
      found = rule_from_later_rule(architecture_, path.state, *there);
      return found.has_value();
    };
    const auto at_instruction = [&](const Path& path, const Instruction& instruction) {
      branches_out_ |= instruction.flow == Flow::kBranch && function_.contains(path.address) &&
                       !function_.contains(instruction.target);
      for (const Effect& effect : instruction.effects()) {
        for (const arch::Register reg : {architecture_.link, architecture_.fp}) {
          if (effect.stores(reg) && path.state[reg] == Value::initial(reg))
            stored_ahead_ |= arch::set_of(reg);
        }
      }
      return false;
    };
    walk_paths(code_, map_, {address, AbstractState(architecture_, kAllRegisters)},
               {.at_instruction = at_instruction, .at_exit = at_exit, .at_call = at_call});
    return found;
  }

  std::optional<Rule> from_entry(uint64_t address) const {
    const std::optional<Rule> first = table_.rule_at(function_.start);
    // A cold part begins with a frame.
    if (!first || !is_entry_rule(architecture_, *first)) return std::nullopt;
    std::optional<Rule> found;
    const auto at_instruction = [&](const Path& path, const Instruction&) {
      if (path.address != address || path.helper_return != 0) return false;
      found = has_lost_link(architecture_, path.state) ? Rule{.kind = Rule::Kind::kSwitching}
                                                       : rule_from_entry(architecture_, path.state);
      return true;
    };
    walk_paths(code_, map_, {function_.start, AbstractState(architecture_, kAllRegisters)},
               {at_instruction});
    return found;
  }

  bool omits_frame() const { return omits_frame_; }
  bool branches_out() const { return branches_out_; }

  // As one through a base register that was set before the walk ahead began.
  bool may_miss_a_store(const Rule& found) const {
    return std::ranges::any_of(found.saved, [&](const SavedRegister& saved) {
      return contains(stored_ahead_, saved.reg);
    });
  }

  bool is_wrong(const Rule& stated, const Rule& found) const {
    // LLVM may also say that a register is saved before it is.
    const auto is_early = [&](const SavedRegister& saved) {
      return contains(stored_ahead_, saved.reg) && found.find(saved.reg) == nullptr;
    };
    return misleads(architecture_, stated, found) ||
           (found.kind == Rule::Kind::kCall && std::ranges::any_of(stated.saved, is_early));
  }

 private:
  const Code& code_;
  const Architecture& architecture_;
  const CfiTable& table_;
  AddressRange function_;
  CodeMap map_{function_};
  bool omits_frame_ = false;
  bool branches_out_ = false;
  arch::RegisterSet stored_ahead_ = 0;
};

}  // namespace

std::optional<Rule> check_table(const Code& code, const CfiTable& table, CodeAddress address,
                                Rule stated) {
  const std::optional<AddressRange> function = table.function_at(address.lookup());
  if (!function) return stated;
  if (stated.ends_throws && installs_handler(code, *function, address.value()))
    return Rule{.kind = Rule::Kind::kSwitching, .corrects_table = true};
  if (address.is_return()) {
    const bool omits_frame = omits_frame_at_call(code.architecture, stated);
    if (!omits_frame && !code.architecture.has_link_register()) return stated;
    const std::optional<Instruction> call = call_before(code, ReturnAddress{address.value()});
    if (!call) return stated;
    if (omits_frame && call->is_call()) return std::nullopt;
    // No exception passes through outlined code, which may be part of an epilogue.
    if (!calls_helper(code, *call)) return stated;
  }
  if (!is_plain(stated)) return stated;
  TableCheck check(code, table, *function);
  const uint64_t start = address.is_return()
                             ? address.value()
                             : walk_start(code, ProgramCounter{address.value()}).value;
  std::optional<Rule> found = check.from_ahead(start);
  if (!found || check.may_miss_a_store(*found)) {
    if (std::optional<Rule> from_entry = check.from_entry(start)) found = std::move(from_entry);
  }
  if (!found && check.omits_frame()) return std::nullopt;
  if (!found || !check.is_wrong(stated, *found)) return stated;
  // A branch that is never taken may lead anywhere, as GCC's to an unreachable default does.
  const std::optional<Rule> from_entry =
      check.branches_out() ? check.from_entry(start) : std::nullopt;
  if (from_entry && !check.is_wrong(stated, *from_entry)) return stated;
  found->corrects_table = true;
  return found;
}

}  // namespace flame::host::unwind
