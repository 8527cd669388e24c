#include "common/arch/arch.h"

#include <gtest/gtest.h>

#include "proto/recording.pb.h"

namespace flame::arch {
namespace {

TEST(ArchTable, IsNumberedAsRecordingsAre) {
  for (const auto& [arch, info] : kArchTable) {
    std::string name = "ARCH_" + std::string(info->name);
    for (char& letter : name) letter = std::toupper(letter);
    EXPECT_EQ(wire::Arch_Name(static_cast<wire::Arch>(arch)), name);
  }
  EXPECT_EQ(arch_name(static_cast<Arch>(200)), "unknown");
}

TEST(ArchTable, FindsByName) {
  EXPECT_EQ(arch_named("riscv64"), Arch::kRiscv64);
  EXPECT_EQ(arch_named("arm64"), Arch::kAarch64);
  EXPECT_EQ(arch_named("amd64"), Arch::kX86_64);
  EXPECT_EQ(arch_named("armv8l"), Arch::kArmv7);
  EXPECT_EQ(arch_choices(), "riscv64, aarch64, armv7 or x86_64");
}

TEST(ArchTable, ReadsTheSamplesOfOlderCoresThatHaveNoAgent) {
  EXPECT_EQ(arch_named("armv6l"), Arch::kUnknown);
  EXPECT_EQ(arch_of_kernel("armv6l"), Arch::kArmv7);
  EXPECT_EQ(arch_of_kernel("aarch64"), Arch::kAarch64);
  EXPECT_EQ(arch_of_kernel("aarch64_be"), Arch::kUnknown);
}

TEST(ArchTable, FindsByElfMachineAndClass) {
  EXPECT_EQ(arch_of_elf(EM_RISCV, false), Arch::kRiscv64);
  EXPECT_EQ(arch_of_elf(EM_RISCV, true), Arch::kUnknown);
  EXPECT_EQ(arch_of_elf(EM_ARM, true), Arch::kArmv7);
  EXPECT_EQ(arch_of_elf(EM_X86_64, true), Arch::kUnknown);
}

TEST(ArchTable, PairsA64BitKernelWithIts32BitPrograms) {
  EXPECT_EQ(compat_arch(Arch::kAarch64), Arch::kArmv7);
  EXPECT_EQ(wider_arch(Arch::kArmv7), Arch::kAarch64);
  EXPECT_EQ(compat_arch(Arch::kX86_64), Arch::kUnknown);
  EXPECT_EQ(wider_arch(Arch::kUnknown), Arch::kUnknown);
}

// What a new architecture's header must get right for the unwinders and for --alloc.
TEST(ArchTable, SamplesWhatUnwindingNeedsAndNoMoreThanPerfCan) {
  for (const auto& [arch, info] : kArchTable) {
    SCOPED_TRACE(info->name);
    RegisterSet needed = info->callee_saved | set_of(info->sp) | set_of(kRegPc);
    if (info->has_link_register()) needed |= set_of(info->link);
    for (Register reg = 0; reg <= kRegPc; ++reg) {
      if ((needed & set_of(reg)) == 0) continue;
      EXPECT_NE(info->sampled_mask & set_of(info->perf_number(reg)), 0U) << int{reg};
      EXPECT_EQ(std::ranges::count(info->signal_context, reg), 1) << int{reg};
    }
    for (const Register reg : info->arguments) {
      EXPECT_NE(info->perf_tool_mask & set_of(info->perf_number(reg)), 0U) << int{reg};
    }
    EXPECT_EQ(info->sampled_mask & ~info->perf_tool_mask, 0U);
  }
}

TEST(ArchTable, ClearsSignaturesAndTheThumbBit) {
  EXPECT_EQ(0x002a'007f'8000'1234 & aarch64::kInfo.return_address_mask(0x40'0000), 0x7f'8000'1234U);
  EXPECT_EQ(aarch64::kInfo.return_address_mask(0xffff'8000'0000), 0xffff'ffff'ffffU);
  EXPECT_EQ(0x1'0235 & armv7::kInfo.return_address_mask(0x40'0000), 0x1'0234U);
  EXPECT_EQ(riscv64::kInfo.return_address_mask(0x40'0000), UINT64_MAX);
}

}  // namespace
}  // namespace flame::arch
