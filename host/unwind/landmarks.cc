#include "host/unwind/landmarks.h"

#include "host/unwind/abstract_state.h"
#include "host/unwind/analysis.h"

namespace flame::unwinding {
namespace {

constexpr size_t kMaxEntryBytes = 256;
constexpr size_t kMaxCloneChildBytes = 48;
constexpr size_t kMaxExitInstructions = 4;

std::string_view text_at(const Code& code, uint64_t address, size_t limit) {
  const Bytes bytes = code.bytes_at(address);
  return {reinterpret_cast<const char*>(bytes.data()), std::min(bytes.size(), limit)};
}

bool is_trampoline(const Code& code, uint64_t address) {
  const std::string_view load = code.architecture.sigreturn_load;
  const std::string_view call = code.architecture.system_call;
  const std::string_view text = text_at(code, address, load.size() + call.size());
  return text.starts_with(load) && text.substr(load.size()) == call;
}

}  // namespace

std::optional<Rule> signal_trampoline_rule(const Code& code, CodeAddress address) {
  const Architecture& architecture = code.architecture;
  if (!is_trampoline(code, address.value()) &&
      (address.is_return() ||
       !is_trampoline(code, address.value() - architecture.sigreturn_load.size()))) {
    return std::nullopt;
  }
  Rule rule{.kind = Rule::Kind::kSignal,
            .found_by = FoundBy::kInstructions,
            .cfa_register = architecture.sp,
            .return_register = kPc};
  int32_t offset = architecture.signal_context_offset;
  for (const Register reg : architecture.signal_context) {
    rule.saved.push_back({reg, SavedRegister::Place::kStack, offset});
    offset += 8;
  }
  return rule;
}

AddressRange entry_function(const Code& code, uint64_t entry) {
  const Architecture& architecture = code.architecture;
  if (!architecture.decodes_everything()) {
    const size_t end = text_at(code, entry, kMaxEntryBytes).find(architecture.loader_entry_end);
    return end == std::string_view::npos ? AddressRange{} : AddressRange{entry, entry + end + 1};
  }
  // It makes a call with no thought for its own return address, which no other function can do.
  bool has_called = false;
  uint64_t end = entry;
  for (uint64_t address = entry; address - entry < kMaxEntryBytes;) {
    const Instruction instruction = code.decode(address);
    address += instruction.bytes;
    for (const Effect& effect : instruction.effects()) {
      const bool keeps_link =
          (effect.op == Effect::Op::kStore && effect.reg == architecture.link) ||
          effect.base == architecture.link;
      if (keeps_link) return {entry, end};
    }
    const Flow flow = instruction.flow;
    if (flow == Flow::kReturn || flow == Flow::kHelperCall) break;
    has_called |= instruction.is_call();
    if (has_called && flow != Flow::kNext) end = address;
    if (flow == Flow::kJump || flow == Flow::kIndirectJump || flow == Flow::kStop) break;
  }
  return {entry, end};
}

bool ends_thread(const Code& code, ReturnAddress address) {
  const Architecture& architecture = code.architecture;
  const std::optional<Instruction> call = call_before(code, address);
  const std::string_view before =
      text_at(code, address.value - kMaxCloneChildBytes, kMaxCloneChildBytes);
  if (!call || call->flow != Flow::kIndirectCall ||
      before.find(architecture.system_call) == std::string_view::npos)
    return false;
  AbstractState state(architecture, 0);
  uint64_t next = address.value;
  for (size_t i = 0; i < kMaxExitInstructions; ++i) {
    const Instruction instruction = code.decode(next);
    if (instruction.flow == Flow::kSystemCall)
      return state[architecture.system_call_number] == Value::constant(kSystemCallExit);
    if (instruction.flow != Flow::kNext) break;
    for (const Effect& effect : instruction.effects()) state.apply(effect);
    next += instruction.bytes;
  }
  return false;
}

}  // namespace flame::unwinding
