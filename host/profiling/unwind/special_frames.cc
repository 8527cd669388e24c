#include "host/profiling/unwind/special_frames.h"

#include <algorithm>
#include <utility>

#include "host/profiling/unwind/abstract_state.h"
#include "host/profiling/unwind/analysis.h"
#include "host/profiling/unwind/x86_64/prologue.h"

namespace flame::host::unwind {
namespace {

constexpr size_t kMaxEntryBytes = 256;
constexpr size_t kMaxCloneChildBytes = 48;
constexpr size_t kMaxContextExitBytes = 32;
constexpr size_t kMaxExitInstructions = 4;
constexpr size_t kLandingPadBytes = 4;  // endbr64 or bti
constexpr int kArgumentsOfMain = 3;
constexpr uint64_t kMaxArgumentBytes = 12;
constexpr int kMaxMuslExitInstructions = 48;
constexpr size_t kMaxExitGroupOffset = 24;

std::string_view text_at(const Code& code, uint64_t address, size_t limit) {
  const Bytes bytes = code.bytes_at(address);
  return {reinterpret_cast<const char*>(bytes.data()), std::min(bytes.size(), limit)};
}

bool starts_at(const Code& code, const arch::SignalTrampoline& trampoline, uint64_t address) {
  return trampoline.matches(text_at(code, address, trampoline.bytes()));
}

bool is_filler(const Instruction& instruction) {
  return instruction.flow == Flow::kPadding || instruction.flow == Flow::kStop;
}

bool follows_system_call(const Code& code, uint64_t address) {
  const std::string_view before = text_at(code, address - kMaxCloneChildBytes, kMaxCloneChildBytes);
  return std::ranges::any_of(code.architecture.signal_trampolines, [&](const auto& trampoline) {
    return before.find(trampoline.system_call) != std::string_view::npos;
  });
}

// It resumes the next context if there is one, and else exits.
bool is_context_exit(const Code& code, uint64_t address) {
  const std::string_view start = code.architecture.context_exit;
  if (start.empty() || text_at(code, address, start.size()) != start) return false;
  if (!code.architecture.has_link_register()) return true;
  const Instruction resume = code.decode(address + 4);
  return (resume.flow == Flow::kBranch || resume.may_skip_bytes != 0) &&
         code.decode(address + 8).flow == Flow::kJump;
}

// Boost.Context has a fiber's function return to _exit(0), in the middle of make_fcontext.
bool exits_with_zero(const Code& code, uint64_t address) {
  const Instruction first = code.decode(address);
  AbstractState state(code.architecture, 0);
  for (const Effect& effect : first.effects()) state.apply(effect);
  const Instruction second = code.decode(address + first.bytes);
  // No function can begin with a call, but RISC-V's make_fcontext jumps.
  const bool leaves = second.is_call() || (second.flow == Flow::kJump && second.bytes == 8);
  return first.flow == Flow::kNext && leaves &&
         state[code.architecture.arguments[0]] == Value::constant(0);
}

bool ends_process_at_once(const Code& code, uint64_t function) {
  const std::string_view load = code.architecture.exit_group_load;
  return !load.empty() && text_at(code, function, kMaxExitGroupOffset).find(load) != load.npos;
}

// exit makes a few calls, the last of them of _Exit.
bool is_exit(const Code& code, uint64_t address) {
  for (int count = 0; count < kMaxMuslExitInstructions; ++count) {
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

std::optional<Rule> signal_trampoline_rule(const Code& code, CodeAddress address) {
  const Architecture& architecture = code.architecture;
  const auto trampoline =
      std::ranges::find_if(architecture.signal_trampolines, [&](const arch::SignalTrampoline& one) {
        if (starts_at(code, one, address.value())) return true;
        if (address.is_return()) return false;
        // A thread that is in the system call stands after it, where a function may also begin.
        return starts_at(code, one, address.value() - one.load.size()) ||
               (starts_at(code, one, address.value() - one.bytes()) &&
                is_filler(code.decode(address.value())));
      });
  if (trampoline == architecture.signal_trampolines.end()) return std::nullopt;
  Rule rule{.kind = Rule::Kind::kSignal,
            .found_by = FoundBy::kInstructions,
            .cfa_register = architecture.sp,
            .return_register = kPc};
  int32_t offset = trampoline->context_offset;
  for (const arch::Register reg : architecture.signal_context) {
    rule.saved.push_back({reg, SavedRegister::Place::kStack, offset});
    offset += architecture.word_bytes;
  }
  return rule;
}

std::optional<Rule> retpoline_rule(const Code& code, ProgramCounter address) {
  const Architecture& architecture = code.architecture;
  if (architecture.has_link_register() || !x86_is_in_retpoline(code, address.value))
    return std::nullopt;
  return Rule{.kind = Rule::Kind::kCall,
              .found_by = FoundBy::kInstructions,
              .corrects_table = true,
              .cfa_register = architecture.sp,
              .return_register = architecture.link,
              .cfa_offset = 16,
              .saved = {{architecture.link, SavedRegister::Place::kStack, -8}}};
}

AddressRange entry_function(const Code& code, uint64_t entry) {
  const Architecture& architecture = code.architecture;
  if (!architecture.has_link_register()) return x86_entry_function(code, entry);
  // It makes a call with no thought for its own return address, which no other function can do.
  // musl's makes none, but passes on the stack pointer.
  bool has_called = false;
  bool follows_call = false;
  bool passes_sp = false;
  uint64_t end = entry;
  uint64_t limit = entry + kMaxEntryBytes;
  for (uint64_t address = entry; address < limit;) {
    const Instruction instruction = code.decode(address);
    if (instruction.data_bytes != 0) limit = std::min(limit, address + instruction.data_offset);
    address += instruction.bytes;
    for (const Effect& effect : instruction.effects()) {
      if (effect.stores(architecture.link) || effect.base == architecture.link) return {entry, end};
      passes_sp |= effect.op == Effect::Op::kAdd && effect.reg == architecture.arguments[0] &&
                   effect.base == architecture.sp && effect.immediate == 0;
    }
    const Flow flow = instruction.flow;
    if (flow == Flow::kReturn || flow == Flow::kHelperCall) break;
    has_called |= instruction.is_call();
    if (has_called ? flow != Flow::kNext : passes_sp && flow == Flow::kJump) end = address;
    // The second of two calls in a row is of abort.
    if (std::exchange(follows_call, instruction.is_call()) && follows_call) break;
    if (flow == Flow::kJump || flow == Flow::kIndirectJump || flow == Flow::kStop) break;
  }
  return {entry, end};
}

bool ends_thread(const Code& code, ReturnAddress address) {
  const Architecture& architecture = code.architecture;
  const std::optional<Instruction> call = call_before(code, address);
  if (!call || !follows_system_call(code, address.value)) return false;
  // musl on Arm calls a jump through a register.
  if (call->flow != Flow::kIndirectCall && code.decode(call->target).flow != Flow::kIndirectJump)
    return false;
  AbstractState state(architecture, 0);
  uint64_t next = address.value;
  for (size_t i = 0; i < kMaxExitInstructions; ++i) {
    const Instruction instruction = code.decode(next);
    if (instruction.flow == Flow::kSystemCall)
      return state[architecture.system_call_number] ==
             Value::constant(architecture.final_system_calls.exit);
    if (instruction.flow != Flow::kNext) break;
    for (const Effect& effect : instruction.effects()) state.apply(effect);
    next += instruction.bytes;
  }
  return false;
}

bool ends_context(const Code& code, CodeAddress address) {
  if (address.is_return()) {
    const ReturnAddress returned{address.value()};
    return (is_context_exit(code, returned.value) ||
            is_context_exit(code, returned.value + kLandingPadBytes) ||
            exits_with_zero(code, returned.value)) &&
           !call_before(code, returned);
  }
  // There is no frame to unwind while it decides where to go.
  return code.architecture.has_link_register() &&
         std::ranges::any_of(std::array{-4, 0, 4, 8}, [&](int back) {
           return is_context_exit(code, address.value() - back);
         });
}

// Only on x86-64 does a trap mark its end.
bool is_in_context_exit(const Code& code, uint64_t address) {
  if (code.architecture.has_link_register()) return false;
  const std::string_view start = code.architecture.context_exit;
  const uint64_t from = address - kMaxContextExitBytes;
  const size_t offset = text_at(code, from, kMaxContextExitBytes + start.size()).find(start);
  if (offset == std::string_view::npos) return false;
  for (uint64_t next = from + offset; next < address;) {
    const Instruction instruction = code.decode(next);
    if (instruction.flow == Flow::kStop || instruction.flow == Flow::kReturn) return false;
    next += instruction.bytes;
  }
  return true;
}

// It runs the constructors, calls main through a pointer, and hands the result to exit.
bool ends_musl_main(const Code& code, ReturnAddress address) {
  if (!code.architecture.has_link_register()) return false;  // There the entry point makes a call.
  const std::optional<Instruction> call = call_before(code, address);
  if (!call || call->flow != Flow::kIndirectCall) return false;
  Instruction next = code.decode(address.value);
  if (next.flow == Flow::kNext) next = code.decode(address.value + next.bytes);
  return next.flow == Flow::kCall && is_exit(code, next.target) &&
         follows_call_and_arguments(code, address.value - call->bytes);
}

}  // namespace flame::host::unwind
