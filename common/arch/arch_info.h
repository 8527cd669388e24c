#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <string_view>

namespace flame::arch {

// Numbered as in the architecture's DWARF, but for these two.
using Register = uint8_t;
inline constexpr Register kRegPc = 32;
inline constexpr Register kRegNone = 33;

// A bit for each register.
using RegisterSet = uint64_t;

constexpr RegisterSet set_of(Register reg) {
  return RegisterSet{1} << reg;
}
constexpr RegisterSet set_of(Register first, Register last) {
  return set_of(last + 1) - set_of(first);
}

// A signal handler returns to these two instructions, with the interrupted registers at sp +
// context_offset.
struct SignalTrampoline {
  std::string_view load;
  std::string_view system_call;
  int32_t context_offset = 0;

  constexpr size_t bytes() const { return load.size() + system_call.size(); }
  constexpr bool matches(std::string_view code) const {
    return code.starts_with(load) && code.substr(load.size()) == system_call;
  }
};

// Those that never return. The defaults are those of the kernel's generic table.
struct FinalSystemCalls {
  uint64_t exit = 93;
  uint64_t exit_group = 94;
  uint64_t sigreturn = 139;
  uint64_t rt_sigreturn = 139;

  constexpr bool has(uint64_t number) const {
    return number == exit || number == exit_group || number == sigreturn || number == rt_sigreturn;
  }
};

// Which of the agent's tables of hardware events describes the cores.
enum class PmuFamily : uint8_t { kNone, kRiscv, kArm };

// The facts of one architecture. Code elsewhere reads these, and never asks which one it has.
struct ArchInfo {
  std::string_view name;
  std::span<const std::string_view> aliases;  // As uname, Debian and users spell it.
  std::string_view uname_prefix;  // Also matches older cores, which the agent does not run on.
  std::string_view triplet;       // Debian's name for the toolchain.
  uint8_t word_bytes = 8;
  // That of the 32-bit programs that its kernel also runs, if they can be unwound.
  const ArchInfo* compat = nullptr;
  std::string_view compat_uname;  // What that kernel calls itself under linux32.

  // ELF.
  uint16_t elf_machine = 0;
  uint32_t max_page_bytes = 4 << 10;
  uint32_t irelative_relocation = 0;
  bool relocations_have_addends = true;  // If not, the addend is in the slot.
  uint8_t plt_header_bytes = 32;
  bool has_exception_index = false;     // .ARM.exidx
  std::string_view attributes_section;  // It lists the extensions that the code may use.

  // Registers and calls.
  uint8_t general_registers = 32;
  Register sp = 0;
  Register fp = 0;
  Register other_fp = kRegNone;  // Thumb code uses r7, and Arm code r11.
  Register link = 0;             // The return address's column in CFI.
  Register arguments[3] = {};
  RegisterSet callee_saved = 0;
  uint8_t call_pushes_bytes = 0;
  uint8_t instruction_alignment = 1;
  bool has_thumb = false;               // The lowest bit of a pointer to code selects Thumb.
  bool signs_return_addresses = false;  // Pointer authentication.

  // A frame record is the caller's fp at fp + record_offset, then the return address.
  bool has_frame_records = true;
  int8_t record_offset = 0;
  bool record_tops_frame = true;  // If not, it does not tell the caller's sp.

  // Signals and system calls.
  std::span<const SignalTrampoline> signal_trampolines;
  std::span<const Register> signal_context;
  Register system_call_number = kRegNone;
  FinalSystemCalls final_system_calls;
  std::string_view exit_group_load;  // The instruction that loads its number in musl's _Exit.
  std::string_view context_exit;     // How the code starts that makecontext returns to.

  // perf. The two masks go by the numbers of asm/perf_regs.h.
  std::span<const Register> perf_registers;  // By those numbers.
  uint64_t perf_tool_mask = 0;               // What `perf record --call-graph dwarf` samples.
  // What the agent samples: those that an unwind rule can name. The rest change with every sample,
  // so they would cost bytes that do not compress.
  uint64_t sampled_mask = 0;
  bool perf_tool_samples_link = false;  // With frame pointers, to find a leaf's caller.
  PmuFamily pmu_family = PmuFamily::kNone;

  // How its kernels differ.
  bool cpuinfo_lists_flags = false;         // A hundred of them, in place of a short ISA string.
  bool callchain_starts_with_link = false;  // In place of the first record's return address.
  bool always_interrupts_for_irq_work = false;
  bool undercounts_stack_copies = false;      // After a fault, before Linux 6.5.
  bool counter_overflow_may_panic = false;    // Without the fix for CVE-2024-26902.
  bool uprobe_slots_may_be_stale = false;     // Without the fix for CVE-2025-37822.
  bool warns_of_faults_under_uprobe = false;  // While it steps over the probed instruction.
  uint8_t breakpoint_advances_bytes = 0;      // How far the pc is past a uprobe that has hit.

  constexpr bool is_32_bit() const { return word_bytes == 4; }
  constexpr bool has_compat() const { return compat != nullptr; }
  constexpr bool has_link_register() const { return call_pushes_bytes == 0; }
  constexpr int perf_number(Register reg) const {
    return std::ranges::find(perf_registers, reg) - perf_registers.begin();
  }
  constexpr uint64_t code_at(uint64_t pointer) const {
    return has_thumb ? pointer & 0xfffffffe : pointer;
  }
  // Clears the Thumb bit or a signature. That fills the bits above the kernel's address width,
  // which a sample does not state: it is 39 or more, and covers the end of the process's code.
  constexpr uint64_t return_address_mask(uint64_t code_end) const {
    if (!signs_return_addresses) return code_at(UINT64_MAX);
    return UINT64_MAX >> std::countl_zero(code_end | uint64_t{1} << 38);
  }
};

}  // namespace flame::arch
