// The little that following a program takes to know of each architecture. None of it comes from the
// product's decoders, so that a fault of theirs cannot also be in the truth.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "common/arch/arch.h"

namespace flame::truth {

struct Registers {
  std::array<uint64_t, arch::kRegPc + 1> values{};  // By their numbers in DWARF.
  bool is_thumb = false;

  uint64_t operator[](arch::Register reg) const { return values[reg]; }
  uint64_t pc() const { return values[arch::kRegPc]; }
};

struct Machine {
  arch::Arch arch;
  const arch::ArchInfo& info;

  explicit Machine(arch::Arch which) : arch(which), info(arch::arch_info(which)) {}

  // As the gdb stub sends them.
  std::span<const arch::Register> register_order() const;
  // Holds the return address of millicode and outlined code. kRegNone if there is none.
  arch::Register second_link() const;
  // Holds Go's current goroutine.
  arch::Register goroutine() const;

  // `code` is the four bytes at the pc. The length is 0 on x86-64, where it would take a decoder.
  unsigned instruction_bytes(uint32_t code, const Registers& registers) const;
  // 0 unless it is a system call.
  unsigned system_call_bytes(uint32_t code, const Registers& registers) const;
  bool is_exit(const Registers& at_system_call) const;
  bool is_clone(const Registers& at_system_call) const;
  // Arm's kernel has a page of such functions, which QEMU carries out by itself.
  bool is_kernel_helper(uint64_t pc) const { return info.has_thumb && pc >= 0xffff0000; }
  // QEMU forgets the reservation at every step, so that such a store would fail for ever.
  bool is_unsteppable_store(uint32_t code) const;
};

}  // namespace flame::truth
