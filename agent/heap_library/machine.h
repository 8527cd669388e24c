#pragma once

#include <array>
#include <cstdint>

#include "common/arch/arch.h"

namespace flame::agent::heap_library {

// The registers that an unwinder needs at a call, by the numbers of asm/perf_regs.h.
#if defined(__x86_64__)
inline constexpr uint64_t kSavedRegisters =
    arch::set_of(1) | arch::set_of(6, 8) | arch::set_of(20, 23);
#elif defined(__aarch64__)
inline constexpr uint64_t kSavedRegisters = arch::set_of(19, 32);
#elif defined(__riscv)
inline constexpr uint64_t kSavedRegisters =
    arch::set_of(0, 2) | arch::set_of(8, 9) | arch::set_of(18, 27);
#else
inline constexpr uint64_t kSavedRegisters = arch::set_of(4, 11) | arch::set_of(13, 15);
#endif

using Registers = std::array<uintptr_t, __builtin_popcountll(kSavedRegisters)>;

// They describe the caller's frame, for as long as it does not return.
[[gnu::always_inline]] inline void save_registers(Registers& registers) {
  uintptr_t scratch = 0;
  asm volatile(
#if defined(__x86_64__)
      "mov %%rbx, 0(%1); mov %%rbp, 8(%1); mov %%rsp, 16(%1); lea 0(%%rip), %0; mov %0, 24(%1);"
      "mov %%r12, 32(%1); mov %%r13, 40(%1); mov %%r14, 48(%1); mov %%r15, 56(%1)"
#elif defined(__aarch64__)
      "stp x19, x20, [%1]; stp x21, x22, [%1, 16]; stp x23, x24, [%1, 32];"
      "stp x25, x26, [%1, 48]; stp x27, x28, [%1, 64]; stp x29, x30, [%1, 80];"
      "mov %0, sp; str %0, [%1, 96]; adr %0, .; str %0, [%1, 104]"
#elif defined(__riscv)
      "auipc %0, 0; sd %0, 0(%1); sd ra, 8(%1); sd sp, 16(%1); sd s0, 24(%1); sd s1, 32(%1);"
      "sd s2, 40(%1); sd s3, 48(%1); sd s4, 56(%1); sd s5, 64(%1); sd s6, 72(%1); sd s7, 80(%1);"
      "sd s8, 88(%1); sd s9, 96(%1); sd s10, 104(%1); sd s11, 112(%1)"
#else
      "stm %1, {r4-r11}; str sp, [%1, #32]; str lr, [%1, #36]; mov %0, pc; str %0, [%1, #40]"
#endif
      : "=&r"(scratch)
      : "r"(registers.data())
      : "memory");
}

[[gnu::always_inline]] inline uintptr_t stack_pointer() {
  uintptr_t sp = 0;
  asm volatile(
#if defined(__x86_64__)
      "mov %%rsp, %0"
#elif defined(__riscv)
      "mv %0, sp"
#else
      "mov %0, sp"
#endif
      : "=r"(sp));
  return sp;
}

}  // namespace flame::agent::heap_library
