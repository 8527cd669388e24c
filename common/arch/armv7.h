#pragma once

#include <elf.h>

#include "common/arch/arch_info.h"

namespace flame::arch::armv7 {

using namespace std::string_view_literals;

inline constexpr std::string_view kAliases[] = {"armv7l", "armv8l", "armhf"};

inline constexpr Register kNone = kRegNone;
// A 64-bit kernel repeats lr, sp and pc under aarch64's numbers, and may give only those.
inline constexpr Register kPerfOrder[] = {
    0,     1,     2,     3,     4,      5,     6,     7,     8,     9,     10,
    11,    12,    13,    14,    kRegPc, kNone, kNone, kNone, kNone, kNone, kNone,
    kNone, kNone, kNone, kNone, kNone,  kNone, kNone, kNone, 14,    13,    kRegPc};

inline constexpr int32_t kContext = 20 + 12;  // ucontext_t up to uc_mcontext, and that up to arm_r0
inline constexpr int32_t kContextAfterInfo = 128 + kContext;
inline constexpr std::string_view kArmCall = "\x00\x00\x00\xef"sv;  // svc #0
inline constexpr std::string_view kThumbCall = "\x00\xdf"sv;
// They set r7 to 119 for sigreturn or to 173 for rt_sigreturn, by mov, mov.w or movs.
inline constexpr SignalTrampoline kTrampolines[] = {
    {"\x77\x70\xa0\xe3"sv, kArmCall, kContext},
    {"\xad\x70\xa0\xe3"sv, kArmCall, kContextAfterInfo},
    {"\x4f\xf0\x77\x07"sv, kThumbCall, kContext},
    {"\x4f\xf0\xad\x07"sv, kThumbCall, kContextAfterInfo},
    {"\x77\x27"sv, kThumbCall, kContext},
    {"\xad\x27"sv, kThumbCall, kContextAfterInfo},
};

inline constexpr ArchInfo kInfo = {
    .name = "armv7",
    .aliases = kAliases,
    .uname_prefix = "armv",
    .triplet = "arm-linux-gnueabihf",
    .word_bytes = 4,
    .elf_machine = EM_ARM,
    .irelative_relocation = R_ARM_IRELATIVE,
    .relocations_have_addends = false,
    .plt_header_bytes = 20,
    .has_exception_index = true,
    .attributes_section = ".ARM.attributes",
    .general_registers = 15,
    .sp = 13,
    .fp = 7,
    .other_fp = 11,
    .link = 14,
    .arguments = {0, 1, 2},
    .callee_saved = set_of(4, 11),
    .instruction_alignment = 2,
    .has_thumb = true,
    .has_frame_records = false,  // Its compilers agree on none.
    .signal_trampolines = kTrampolines,
    .signal_context = std::span(kPerfOrder).first(16),
    .system_call_number = 7,
    .final_system_calls = {.exit = 1, .exit_group = 248, .sigreturn = 119, .rt_sigreturn = 173},
    .context_exit = "\x04\x00\xb0\xe1"sv,  // movs r0, r4
    .perf_registers = kPerfOrder,
    .perf_tool_mask = set_of(0, 15),
    .sampled_mask = set_of(3, 15),
    .pmu_family = PmuFamily::kArm,
};

}  // namespace flame::arch::armv7

#if defined(__arm__)
#include <asm/perf_regs.h>
#define FLAME_NATIVE_ARCH armv7
static_assert(PERF_REG_ARM_R0 == 0 && PERF_REG_ARM_SP == 13 && PERF_REG_ARM_LR == 14 &&
              PERF_REG_ARM_PC == 15);
#endif
