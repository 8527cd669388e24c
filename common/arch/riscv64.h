#pragma once

#include <elf.h>

#include "common/arch/arch_info.h"

namespace flame::arch::riscv64 {

using namespace std::string_view_literals;

inline constexpr std::string_view kAliases[] = {"rv64"};

// Samples and signal frames both have the pc in the place of x0.
inline constexpr Register kOrder[] = {kRegPc, 1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                      11,     12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                      22,     23, 24, 25, 26, 27, 28, 29, 30, 31};

inline constexpr SignalTrampoline kTrampolines[] = {{
    .load = "\x93\x08\xb0\x08"sv,         // li a7, 139
    .system_call = "\x73\x00\x00\x00"sv,  // ecall
    .context_offset = 128 + 176,          // siginfo_t, then ucontext_t up to its uc_mcontext
}};

// No context_exit: glibc's makecontext calls the function here, and has a table.
inline constexpr ArchInfo kInfo = {
    .name = "riscv64",
    .aliases = kAliases,
    .triplet = "riscv64-linux-gnu",
    .elf_machine = EM_RISCV,
    .irelative_relocation = R_RISCV_IRELATIVE,
    .attributes_section = ".riscv.attributes",
    .sp = 2,
    .fp = 8,
    .link = 1,
    .arguments = {10, 11, 12},
    .callee_saved = set_of(8, 9) | set_of(18, 27),
    .instruction_alignment = 2,
    .record_offset = -16,
    .signal_trampolines = kTrampolines,
    .signal_context = kOrder,
    .system_call_number = 17,
    .exit_group_load = "\x93\x08\xe0\x05"sv,  // li a7, 94
    .perf_registers = kOrder,
    .perf_tool_mask = set_of(0, 31),
    .sampled_mask = set_of(0, 2) | set_of(5, 9) | set_of(18, 31),
    .pmu_family = PmuFamily::kRiscv,
    .callchain_starts_with_link = true,
    .undercounts_stack_copies = true,
    .counter_overflow_may_panic = true,
    .uprobe_slots_may_be_stale = true,
    .warns_of_faults_under_uprobe = true,
};

}  // namespace flame::arch::riscv64

#if defined(__riscv) && __riscv_xlen == 64
#include <asm/perf_regs.h>
#define FLAME_NATIVE_ARCH riscv64
static_assert(PERF_REG_RISCV_PC == 0 && PERF_REG_RISCV_RA == 1 && PERF_REG_RISCV_SP == 2 &&
              PERF_REG_RISCV_S0 == 8 && PERF_REG_RISCV_A0 == 10 && PERF_REG_RISCV_S2 == 18 &&
              PERF_REG_RISCV_T6 == 31);
#endif
