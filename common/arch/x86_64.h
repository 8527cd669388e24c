#pragma once

#include <elf.h>

#include "common/arch/arch_info.h"

namespace flame::arch::x86_64 {

using namespace std::string_view_literals;

inline constexpr std::string_view kAliases[] = {"x86-64", "amd64"};

enum : Register { kRax, kRdx, kRcx, kRbx, kRsi, kRdi, kRbp, kRsp, kRip = 16, kNone = kRegNone };

// The flags and segment registers lie between the pc and r8.
inline constexpr Register kPerfOrder[] = {kRax,   kRbx,  kRcx,  kRdx,  kRsi,  kRdi,  kRbp,  kRsp,
                                          kRegPc, kNone, kNone, kNone, kNone, kNone, kNone, kNone,
                                          8,      9,     10,    11,    12,    13,    14,    15};
inline constexpr Register kSignalOrder[] = {8,    9,    10,   11,   12,   13,   14,   15,    kRdi,
                                            kRsi, kRbp, kRbx, kRdx, kRax, kRcx, kRsp, kRegPc};

inline constexpr SignalTrampoline kTrampolines[] = {{
    .load = "\x48\xc7\xc0\x0f\x00\x00\x00"sv,  // mov $15, %rax
    .system_call = "\x0f\x05"sv,               // syscall
    .context_offset = 40,                      // ucontext_t up to its uc_mcontext
}};

inline constexpr ArchInfo kInfo = {
    .name = "x86_64",
    .aliases = kAliases,
    .triplet = "x86_64-linux-gnu",
    .elf_machine = EM_X86_64,
    .irelative_relocation = R_X86_64_IRELATIVE,
    .general_registers = 16,
    .sp = kRsp,
    .fp = kRbp,
    .link = kRip,
    .arguments = {kRdi, kRsi, kRdx},
    .callee_saved = set_of(kRbx) | set_of(kRbp) | set_of(12, 15),
    .call_pushes_bytes = 8,
    .signal_trampolines = kTrampolines,
    .signal_context = kSignalOrder,
    .system_call_number = kRax,
    .final_system_calls = {.exit = 60, .exit_group = 231, .sigreturn = 15, .rt_sigreturn = 15},
    .exit_group_load = "\xb8\xe7\x00\x00\x00"sv,       // mov $231, %eax
    .context_exit = "\x48\x89\xdc\x48\x8b\x3c\x24"sv,  // mov %rbx, %rsp; mov (%rsp), %rdi
    .perf_registers = kPerfOrder,
    .perf_tool_mask = set_of(0, 11) | set_of(16, 23),
    .sampled_mask = set_of(0, 8) | set_of(16, 23),
    .cpuinfo_lists_flags = true,
    .always_interrupts_for_irq_work = true,
    .breakpoint_advances_bytes = 1,
};

}  // namespace flame::arch::x86_64

#if defined(__x86_64__)
#include <asm/perf_regs.h>
#define FLAME_NATIVE_ARCH x86_64
static_assert(PERF_REG_X86_AX == 0 && PERF_REG_X86_DX == 3 && PERF_REG_X86_SI == 4 &&
              PERF_REG_X86_DI == 5 && PERF_REG_X86_BP == 6 && PERF_REG_X86_SP == 7 &&
              PERF_REG_X86_IP == 8 && PERF_REG_X86_R8 == 16 && PERF_REG_X86_R15 == 23);
#endif
