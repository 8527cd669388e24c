#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "host/unwind/instruction.h"
#include "host/unwind/registers.h"
#include "proto/arch.h"

namespace flame::unwinding {

// In the generic table, which riscv64 and aarch64 use.
constexpr uint64_t kSystemCallExit = 93;
constexpr uint64_t kSystemCallExitGroup = 94;
constexpr uint64_t kSystemCallSigreturn = 139;

// All that the unwinder knows of one architecture.
struct Architecture {
  // For each register of asm/perf_regs.h, its number here; kZero for those of no use.
  std::span<const Register> perf_registers;
  Register sp = 0;
  Register fp = 0;
  Register link = 0;  // The return address's column in CFI.
  RegisterSet callee_saved = 0;
  uint8_t call_pushes_bytes = 0;
  bool signs_return_addresses = false;

  // A frame record is the caller's fp at fp + record_offset, then the return address.
  int8_t record_offset = 0;
  bool record_tops_frame = true;  // If not, it does not tell the caller's sp.
  // The kernel's walk reports the link register in place of the first record's return address.
  bool kernel_walk_starts_with_link = false;

  // A signal handler returns to these two instructions, with the interrupted registers at sp +
  // offset.
  std::string_view sigreturn_load;
  std::string_view system_call;
  int32_t signal_context_offset = 0;
  std::span<const Register> signal_context;

  Instruction (*decode)(Bytes code, uint64_t address) = nullptr;
  uint8_t instruction_alignment = 1;
  Register system_call_number = kZero;
  // Set where the decoder knows too few instructions to read a whole file: the instruction that
  // ends the dynamic loader's entry function.
  std::string_view loader_entry_end;

  bool decodes_everything() const { return loader_entry_end.empty(); }
};

extern const Architecture kRiscv64;
extern const Architecture kAarch64;
extern const Architecture kX86_64;

// Null for one that cannot be unwound.
const Architecture* find_architecture(Arch arch);

}  // namespace flame::unwinding
