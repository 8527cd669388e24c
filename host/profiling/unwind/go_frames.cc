// A Go function has one frame size for its whole body, and preserves no register but the frame
// pointer. Where a call sets a link register, the function saves that at the bottom of its frame.
#include "host/profiling/unwind/go_frames.h"

#include <dwarf.h>

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>
#include <string_view>
#include <utility>
#include <vector>

#include "host/profiling/golang/table_search.h"
#include "host/profiling/unwind/abstract_state.h"

namespace flame::host::unwind {
namespace {

using Place = SavedRegister::Place;

constexpr size_t kMaxWalkedInstructions = 1 << 15;
constexpr size_t kMaxPendingBranches = 1 << 10;

// These start a thread's or a signal handler's stack, or run their callee on another stack than
// their caller's. The table marks only some of them, and which depends on the release.
constexpr std::string_view kStackStarts[] = {"gogo",
                                             "runtime.asmcgocall",
                                             "runtime.cgoSigtramp",
                                             "runtime.cgocallback",
                                             "runtime.gogo",
                                             "runtime.mcall",
                                             "runtime.morestack",
                                             "runtime.morestack_noctxt",
                                             "runtime.rt0_go",
                                             "runtime.sigreturn",
                                             "runtime.sigreturn__sigaction",
                                             "runtime.sigtramp",
                                             "runtime.switchToCrashStack0",
                                             "runtime.systemstack"};

bool starts_stack(const golang::Function& function) {
  if (function.is_top_frame) return true;
  const std::string_view name = function.name;
  // The wrappers that adapt their calling convention have the same names, but are not assembly.
  return function.is_assembly && (std::ranges::count(kStackStarts, name) != 0 ||
                                  (name.starts_with("_rt0_") && !name.ends_with("_lib")));
}

// A signal handler makes it look as if the interrupted instruction had called these.
bool is_injected(const golang::Function& function) {
  return function.name == "runtime.asyncPreempt" || function.name == "runtime.sigpanic" ||
         function.name == "runtime.sigpanic0";
}

Rule caller_unknown(const Architecture& architecture) {
  return {.kind = Rule::Kind::kCall,
          .cfa_register = architecture.sp,
          .return_register = architecture.link,
          .saved = {{architecture.link, Place::kLost}}};
}

// The entry's stack pointer is `base + offset`. A return address that a call pushed is included.
Rule frame_at(const Architecture& architecture, arch::Register base, int64_t offset) {
  Rule rule{.kind = Rule::Kind::kCall,
            .cfa_register = base,
            .return_register = architecture.link,
            .cfa_offset = offset + architecture.call_pushes_bytes};
  if (!architecture.has_link_register())
    rule.saved.push_back({architecture.link, Place::kStack, -architecture.call_pushes_bytes});
  return rule;
}

// The handler first pushes the link register, which the interrupted code may still need.
void return_to_interrupted(const Architecture& architecture, Rule& rule) {
  rule.kind = Rule::Kind::kSignal;
  if (!architecture.has_link_register()) return;
  // aarch64, whose frame records lie below the frame, keeps its stack aligned to two words.
  const int32_t pushed = architecture.word_bytes * (architecture.record_tops_frame ? 1 : 2);
  if (rule.find(architecture.link) == nullptr)
    rule.saved.push_back({architecture.link, Place::kRegister, architecture.link});
  for (SavedRegister& saved : rule.saved) {
    if (saved.reg == architecture.link) saved.reg = kPc;
    if (saved.place == Place::kStack) saved.operand -= pushed;
  }
  rule.saved.push_back({architecture.link, Place::kStack, -pushed});
  rule.return_register = kPc;
  rule.cfa_offset += pushed;
}

// Only a walk along the kernel's callchain needs it. Go keeps none on riscv64 and armv7.
void add_frame_pointer(const Code& code, CodeAddress address, Rule& rule) {
  const Architecture& architecture = code.architecture;
  if (!architecture.has_link_register()) {
    // Before Go 1.21, a prologue stores it after it has made the frame: mov %rbp, N(%rsp).
    const uint64_t next = read_integer(code.bytes_at(address.value()), 4);
    if (address.is_return() || (next != 0x246c8948 && next != 0x24ac8948))
      rule.saved.push_back({architecture.fp, Place::kStack, -2 * architecture.word_bytes});
  } else if (!architecture.record_tops_frame) {
    // The innermost one is saved below the stack pointer, but all point just below their frames.
    rule.saved.push_back({architecture.fp, Place::kExpression, 0});
    rule.expressions.push_back({{DW_OP_call_frame_cfa}, {DW_OP_lit8}, {DW_OP_minus}});
  }
}

// Go has no Thumb code, whatever the look of its instructions suggests.
Instruction decode(const Code& code, uint64_t address) {
  return code.architecture.decode(code.bytes_at(address), address);
}

// What an instruction adds to the stack pointer, if that is a constant.
std::optional<int64_t> sp_adjustment(const Architecture& architecture,
                                     const Instruction& instruction) {
  if (instruction.flow != Flow::kNext || instruction.effects().size() != 1) return std::nullopt;
  const Effect& effect = instruction.effects().front();
  const bool adjusts = effect.op == Effect::Op::kAdd && effect.reg == architecture.sp &&
                       effect.base == architecture.sp && effect.index == kZero;
  return adjusts ? std::optional(effect.immediate) : std::nullopt;
}

// The registers on some path from the function's entry to `target`.
std::optional<AbstractState> state_at(const Code& code, AddressRange function, uint64_t target) {
  std::vector<std::pair<uint64_t, AbstractState>> pending;
  pending.emplace_back(function.start, AbstractState(code.architecture, ~arch::RegisterSet{0}));
  boost::unordered_flat_set<uint64_t> seen;
  while (!pending.empty()) {
    auto [address, state] = std::move(pending.back());
    pending.pop_back();
    while (address != target && function.contains(address) && seen.insert(address).second) {
      if (seen.size() > kMaxWalkedInstructions || pending.size() > kMaxPendingBranches)
        return std::nullopt;
      const Instruction instruction = decode(code, address);
      const Flow flow = instruction.flow;
      if (instruction.may_skip_bytes != 0)
        pending.emplace_back(address + instruction.may_skip_bytes, state);
      if (flow == Flow::kReturn || flow == Flow::kIndirectJump || flow == Flow::kStop) break;
      for (const Effect& effect : instruction.effects()) state.apply(effect);
      if (instruction.is_call()) state.return_from_call();
      if (flow == Flow::kBranch) pending.emplace_back(instruction.target, state);
      address = flow == Flow::kJump ? instruction.target : address + instruction.bytes;
    }
    if (address == target) return std::move(state);
  }
  return std::nullopt;
}

// Where the value is that `reg` had at the entry. Nothing if it is still there. A slot in the frame
// goes first, since another path to the same instruction may have overwritten the register.
std::optional<SavedRegister> place_of(const Architecture& architecture, const AbstractState& state,
                                      arch::Register reg, int64_t frame_bottom) {
  const std::optional<Value> slot = state.slot_of(reg);
  const bool is_saved = slot && slot->reg == architecture.sp && slot->offset() < 0 &&
                        slot->offset() > -kMaxFrameBytes;
  const bool is_in_frame = is_saved && slot->offset() >= frame_bottom;
  if (!is_in_frame && state[reg] == Value::initial(reg)) return std::nullopt;
  if (is_saved) {
    return SavedRegister{reg, Place::kStack,
                         static_cast<int32_t>(slot->offset() - architecture.call_pushes_bytes)};
  }
  for (arch::Register other = 0; other < kPc; ++other) {
    if (state[other] == Value::initial(reg)) return SavedRegister{reg, Place::kRegister, other};
  }
  return SavedRegister{reg, Place::kLost};
}

// Assembly may keep its return address anywhere, and may move the stack pointer unannounced.
std::optional<Rule> rule_from_instructions(const Code& code, const golang::Function& function,
                                           CodeAddress address) {
  const Architecture& architecture = code.architecture;
  const auto state = state_at(code, {function.start, function.end}, address.value());
  if (!state) return std::nullopt;
  // The calls of the vDSO change stacks on only some paths, but keep a copy of sp on all.
  arch::Register base = architecture.sp;
  for (arch::Register reg = 0; function.writes_sp && reg < kPc; ++reg) {
    if (contains(architecture.callee_saved, reg) &&
        (*state)[reg].is(Value::Kind::kRegister, architecture.sp)) {
      base = reg;
      break;
    }
  }
  const Value& value = (*state)[base];
  if (!value.is(Value::Kind::kRegister, architecture.sp) || value.offset() < -kMaxFrameBytes ||
      value.offset() > kMaxFrameBytes) {
    return std::nullopt;
  }
  Rule rule = frame_at(architecture, base, -value.offset());
  rule.may_leave_stack = base != architecture.sp;
  const arch::RegisterSet wanted =
      architecture.callee_saved |
      (architecture.has_link_register() ? arch::set_of(architecture.link) : 0);
  for (arch::Register reg = 0; reg < kPc; ++reg) {
    if (!contains(wanted, reg)) continue;
    if (const auto place = place_of(architecture, *state, reg, value.offset()))
      rule.saved.push_back(*place);
  }
  return rule;
}

}  // namespace

GoFrames::GoFrames(const Code& code, const binaries::ElfFile* file)
    : code_(code), table_(file ? golang::find_function_table(file->elf()) : std::nullopt) {}

std::optional<AddressRange> GoFrames::function_at(uint64_t address) const {
  const auto function = table_ ? table_->function_at(address) : std::nullopt;
  if (!function) return std::nullopt;
  return AddressRange{function->start, function->end};
}

std::optional<Rule> GoFrames::rule_from_table(const golang::Function& function,
                                              CodeAddress address) const {
  const Architecture& architecture = code_.architecture;
  const std::optional<int32_t> bytes = table_->frame_bytes_at(function, address.lookup());
  if (function.writes_sp || !bytes || *bytes < 0 || *bytes > kMaxFrameBytes) return std::nullopt;
  if (architecture.has_link_register() && !address.is_return()) {
    // A large adjustment takes two instructions, and the table changes only after the second. The
    // link register is valid between them, in a prologue as in an epilogue.
    const Instruction instruction = decode(code_, address.value());
    const std::optional<int64_t> step = sp_adjustment(architecture, instruction);
    const auto after = table_->frame_bytes_at(function, address.value() + instruction.bytes);
    if (step && after && *after != *bytes && *after + *step != *bytes)
      return frame_at(architecture, architecture.sp, *after + *step);
  }
  Rule rule = frame_at(architecture, architecture.sp, *bytes);
  if (*bytes == 0) {
    if (architecture.has_link_register() && address.is_return()) return std::nullopt;
    return rule;
  }
  if (architecture.has_link_register())
    rule.saved.push_back({architecture.link, Place::kStack, -*bytes});
  add_frame_pointer(code_, address, rule);
  return rule;
}

std::optional<Rule> GoFrames::rule_at(CodeAddress address) const {
  const auto function = table_ ? table_->function_at(address.lookup()) : std::nullopt;
  if (!function) return std::nullopt;
  const Architecture& architecture = code_.architecture;
  if (starts_stack(*function)) {
    const bool is_planted = address.is_return() && function->name == "runtime.goexit";
    return Rule{.kind = Rule::Kind::kRoot, .is_synthetic = is_planted};
  }
  // The child goes on from the same instruction as its parent, on a new stack. Only it makes calls.
  if (function->name == "runtime.clone" && function->is_assembly)
    return address.is_return() ? Rule{.kind = Rule::Kind::kRoot} : caller_unknown(architecture);

  std::optional<Rule> rule;
  if (function->writes_sp || (function->is_assembly && architecture.has_link_register()))
    rule = rule_from_instructions(code_, *function, address);
  if (!rule) rule = rule_from_table(*function, address);
  if (!rule) return caller_unknown(architecture);
  if (is_injected(*function)) return_to_interrupted(architecture, *rule);
  return rule;
}

}  // namespace flame::host::unwind
