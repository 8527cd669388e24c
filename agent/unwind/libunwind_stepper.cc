#include "agent/unwind/libunwind_stepper.h"

#include <libunwind.h>

#include <new>

#include "agent/unwind/libunwind_private.h"

namespace flame::agent::unwind {

struct LibunwindStepper::State {
  unw_addr_space_t space = nullptr;
  unw_cursor_t cursor{};
  std::string table;  // What libunwind finds at kTableAt.
  bool is_exception_entry = false;
  const ReadStack* read = nullptr;
  Registers registers;
  Word wanted = 0;  // The address whose row is to be applied.
  int applied = 0;  // What came of that.
};

namespace {

using State = LibunwindStepper::State;
using Result = LibunwindStepper::Result;

// libunwind numbers the pc after the general registers, but on RISC-V after the floating-point
// ones.
#if defined(__riscv)
constexpr unw_regnum_t kLibunwindPc = UNW_RISCV_PC;
#else
constexpr unw_regnum_t kLibunwindPc = kPc;
#endif

// Every entry is shown as the only one of its table, and its function at the same place. So
// .debug_frame reads as .eh_frame does, and no pointer leads out of what was checked.
constexpr Word kTableAt = 0x1000;
constexpr Word kFunctionAt = 0x1000;
constexpr uint32_t kIndexBytes = 8;

void append_word(std::string& table, uint32_t word) {
  table.append(reinterpret_cast<const char*>(&word), sizeof word);
}

void lay_out(const FrameEntry& entry, std::string& table) {
  constexpr std::string_view kCieStart = "\0\0\0\0\1zR\0"sv;
  constexpr std::string_view kFourByteAddresses = "\1\3";
  const uint32_t cie_bytes = kCieStart.size() + entry.alignment_factors.size() + 1 +
                             kFourByteAddresses.size() + entry.initial_instructions.size();
  table.clear();
  append_word(table, 0);
  append_word(table, kIndexBytes + 4 + cie_bytes);

  append_word(table, cie_bytes);
  table.append(kCieStart).append(entry.alignment_factors);
  table += static_cast<char>(entry.return_column);
  table.append(kFourByteAddresses).append(entry.initial_instructions);

  append_word(table, 13 + entry.instructions.size());
  append_word(table, table.size() - kIndexBytes);
  append_word(table, kFunctionAt);
  append_word(table, entry.bytes);
  table += '\0';
  table += entry.instructions;
}

int find_proc_info(unw_addr_space_t space, unw_word_t /*ip*/, unw_proc_info_t* info, int need_info,
                   void* state) {
  if (static_cast<State*>(state)->is_exception_entry) {
    info->format = UNW_INFO_FORMAT_ARM_EXIDX;
    info->unwind_info = reinterpret_cast<void*>(kTableAt);  // NOLINT(performance-no-int-to-ptr)
    return 0;
  }
  unw_dyn_info_t table{};
  table.end_ip = UINT32_MAX;
  table.format = UNW_INFO_FORMAT_REMOTE_TABLE;
  table.u.rti.segbase = table.u.rti.table_data = kTableAt;
  table.u.rti.table_len = kIndexBytes / sizeof(unw_word_t);
  return search_unwind_table(space, kFunctionAt, &table, info, need_info, state);
}

int access_mem(unw_addr_space_t /*space*/, unw_word_t address, unw_word_t* value, int write,
               void* argument) {
  const State& state = *static_cast<State*>(argument);
  Word word = 0;
  const bool found = write == 0 && (StackCopy{kTableAt, state.table}.read(address, word) ||
                                    (*state.read)(address, word));
  *value = word;
  return found ? 0 : -UNW_EINVAL;
}

int access_reg(unw_addr_space_t /*space*/, unw_regnum_t number, unw_word_t* value, int write,
               void* state) {
  const Registers& registers = static_cast<State*>(state)->registers;
  const unsigned ours = number == kLibunwindPc ? kPc : number < kPc ? number : arch::kRegNone;
  if (write != 0 || !registers.has(ours)) return -UNW_EBADREG;
  *value = registers.values[ours];
  return 0;
}

int apply_if_wanted(void* argument, void* row, size_t /*bytes*/, unw_word_t start, unw_word_t end) {
  State& state = *static_cast<State*>(argument);
  if (state.wanted < start || state.wanted >= end) return 0;
  state.applied = unw_apply_reg_state(&state.cursor, row);
  return -UNW_ESTOPUNWIND;
}

bool start_at(State& state, const LibunwindStepper::ReadStack& read, const Registers& registers) {
  state.table.append(sizeof(Word), '\0');  // libunwind reads whole words.
  state.read = &read;
  state.registers = registers;
  return unw_init_remote(&state.cursor, state.space, &state) == 0;
}

void take_caller(State& state, Registers& registers) {
  registers.known = 0;
  for (unsigned number = 0; number <= kPc; ++number) {
    unw_word_t value = 0;
    const auto theirs = static_cast<unw_regnum_t>(number == kPc ? unsigned{UNW_REG_IP} : number);
    if (unw_get_reg(&state.cursor, theirs, &value) == 0) registers.set(number, value);
  }
}

}  // namespace

LibunwindStepper::LibunwindStepper() : state_(std::make_unique<State>()) {
  unw_accessors_t accessors{};
  accessors.find_proc_info = find_proc_info;
  accessors.put_unwind_info = [](unw_addr_space_t, unw_proc_info_t*, void*) {};
  accessors.get_dyn_info_list_addr = [](unw_addr_space_t, unw_word_t*, void*) -> int {
    return -UNW_ENOINFO;
  };
  accessors.access_mem = access_mem;
  accessors.access_reg = access_reg;
  state_->space = unw_create_addr_space(&accessors, 0);
  if (state_->space == nullptr) throw std::bad_alloc();
}

LibunwindStepper::~LibunwindStepper() {
  unw_destroy_addr_space(state_->space);
}

// Not unw_step, which guesses when a table fails and does not say so.
Result LibunwindStepper::step(const FrameEntry& entry, uint64_t link_address, const ReadStack& read,
                              Registers& registers) {
  State& state = *state_;
  lay_out(entry, state.table);
  state.is_exception_entry = false;
  if (!start_at(state, read, registers)) return Result::kFailed;
  state.wanted = kFunctionAt + (link_address - entry.start);
  state.applied = -UNW_ENOINFO;
  unw_reg_states_iterate(&state.cursor, apply_if_wanted, &state);
  if (state.applied <= 0) return state.applied == 0 ? Result::kRoot : Result::kFailed;
  take_caller(state, registers);
  // The call overwrote it. Where libunwind calls the link register the pc, it has no other value.
  if (entry.return_column != kPc) registers.forget(entry.return_column);
  if (UNW_REG_IP < int{kPc}) registers.forget(UNW_REG_IP);
  return Result::kCaller;
}

Result LibunwindStepper::step_by_exception_entry(std::string_view entry, const ReadStack& read,
                                                 Registers& registers) {
  // Elsewhere the static agent's libunwind has no unw_step.
  if constexpr (arch::kNative.has_exception_index) {
    State& state = *state_;
    state.table.clear();
    append_word(state.table, 0);
    append_word(state.table, 4);  // The entry follows.
    state.table += entry;
    state.is_exception_entry = true;
    if (!start_at(state, read, registers) || unw_step(&state.cursor) <= 0) return Result::kFailed;
    take_caller(state, registers);
    registers.forget(arch::kNative.link);
    // Only the guess from the frame pointer loses r4.
    if (registers.has(4)) return Result::kCaller;
  }
  return Result::kFailed;
}

}  // namespace flame::agent::unwind
