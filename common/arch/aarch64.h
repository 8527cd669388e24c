#pragma once

#include <elf.h>

#include "common/arch/arch_info.h"
#include "common/arch/armv7.h"

namespace flame::arch::aarch64 {

using namespace std::string_view_literals;

inline constexpr std::string_view kAliases[] = {"arm64"};

// Of samples and of signal frames: x0 to x30, sp, pc.
inline constexpr Register kOrder[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                      11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                      22, 23, 24, 25, 26, 27, 28, 29, 30, 31, kRegPc};

inline constexpr SignalTrampoline kTrampolines[] = {{
    .load = "\x68\x11\x80\xd2"sv,         // mov x8, #139
    .system_call = "\x01\x00\x00\xd4"sv,  // svc #0
    .context_offset = 128 + 176 + 8,      // siginfo_t, ucontext_t up to uc_mcontext, fault_address
}};

inline constexpr ArchInfo kInfo = {
    .name = "aarch64",
    .aliases = kAliases,
    .triplet = "aarch64-linux-gnu",
    .compat = &armv7::kInfo,
    .compat_uname = "armv8l",
    .elf_machine = EM_AARCH64,
    .max_page_bytes = 64 << 10,
    .irelative_relocation = R_AARCH64_IRELATIVE,
    .attributes_section = ".ARM.attributes",
    .sp = 31,
    .fp = 29,
    .link = 30,
    .arguments = {0, 1, 2},
    .callee_saved = set_of(19, 29),
    .instruction_alignment = 4,
    .signs_return_addresses = true,
    .record_tops_frame = false,
    .signal_trampolines = kTrampolines,
    .signal_context = kOrder,
    .system_call_number = 8,
    .exit_group_load = "\xc8\x0b\x80\xd2"sv,  // mov x8, #94
    .context_exit = "\xe0\x03\x13\xaa"sv,     // mov x0, x19
    .perf_registers = kOrder,
    .perf_tool_mask = set_of(0, 32),
    .sampled_mask = set_of(4, 32),  // A 32-bit task keeps its callee-saved registers from x4.
    .perf_tool_samples_link = true,
    .pmu_family = PmuFamily::kArm,
    .always_interrupts_for_irq_work = true,
};

}  // namespace flame::arch::aarch64

#if defined(__aarch64__)
#include <asm/perf_regs.h>
#define FLAME_NATIVE_ARCH aarch64
static_assert(PERF_REG_ARM64_X0 == 0 && PERF_REG_ARM64_X29 == 29 && PERF_REG_ARM64_LR == 30 &&
              PERF_REG_ARM64_SP == 31 && PERF_REG_ARM64_PC == 32);
#endif
