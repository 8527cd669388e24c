// A return address counts only if the call before it can lead to the frame below.
#include <gtest/gtest.h>

#include "tests/host/profiling/unwind/assembled_program.h"

namespace flame::test {
namespace {

constexpr int kRa = 1;

constexpr const char* kCalls = R"(
    main:      addi sp, sp, -16
               sd ra, 8(sp)
               jal first
    of_first:  jal second
    of_second: jal third
    of_third:  jal anywhere
    of_any:    ld ra, 8(sp)
    of_none:   addi sp, sp, 16
               ret
    first:     beqz a0, 1f
               j second
    1:         ret
    second:    addi a0, a0, 1
    third:     beqz a0, third
               ret
    anywhere:  jr a1)";

TEST(Callers, MayHaveMadeTailCallsOrRunIntoTheNextFunction) {
  const AssembledProgram program(arch::Arch::kRiscv64, kCalls);
  for (const std::string caller : {"of_first", "of_second", "of_third", "of_any"}) {
    EXPECT_EQ(program.unwind({"third", {{kRa, caller}}, {{8, "root"}}}),
              "third " + caller + " root");
  }
}

TEST(Callers, ThatCannotReachTheFrameTruncateTheStack) {
  const AssembledProgram program(arch::Arch::kRiscv64, kCalls);
  for (const std::string caller : {"of_second", "of_none", "root"}) {
    EXPECT_EQ(program.unwind({"first", {{kRa, caller}}, {{8, "root"}}}), "first !bad caller");
  }
}

TEST(Callers, AreSoughtInTheInstructionsWhenATableLeadsToAnImpossibleOne) {
  const AssembledProgram program(arch::Arch::kRiscv64, R"(
    main:    addi sp, sp, -16
             sd ra, 8(sp)
             jal middle
    resumed: ld ra, 8(sp)
             addi sp, sp, 16
             ret
    middle:  .cfi_startproc
             addi sp, sp, -32
             sd ra, 24(sp)
             .cfi_def_cfa_offset 48
             .cfi_offset ra, -8
             jalr a0
    body:    ld ra, 24(sp)
             addi sp, sp, 32
             ret
             .cfi_endproc
    leaf:    ret)");
  EXPECT_EQ(program.unwind({"leaf", {{kRa, "body"}}, {{24, "resumed"}, {40, "root"}}}),
            "leaf body resumed root");
  EXPECT_EQ(program.unwind({"leaf", {{kRa, "body"}}, {{24, "root"}, {40, "root"}}}),
            "leaf body !bad caller");
}

TEST(Callers, EndWhereBoostContextHasAFiberExit) {
  const AssembledProgram x86(arch::Arch::kX86_64, R"(
    main:   ret
            jmp *%rbx
    finish: xor %rdi, %rdi
            call main
    other:  hlt
    moved:  mov %rbx, %rdi
            call main)");
  EXPECT_EQ(x86.unwind({"main", {}, {{0, "finish"}}}), "main finish");
  EXPECT_EQ(x86.unwind({"main", {}, {{0, "moved"}}}), "main !bad caller");
  const AssembledProgram arm64(arch::Arch::kAarch64, R"(
    main:   ret
    finish: mov x0, #0
            bl main)");
  EXPECT_EQ(arm64.unwind({"main", {{30, "finish"}}}), "main finish");
}

// musl jumps from the entry point to its C code, so only the stack says that this has no caller.
TEST(Callers, EndAtTheProcesssArguments) {
  const AssembledProgram program(arch::Arch::kRiscv64, R"(
    main:  ret
           addi sp, sp, -16
           sd ra, 8(sp)
           jalr a0
    early: ld ra, 8(sp)
           addi sp, sp, 16
           jr a5)");
  std::map<size_t, Word> stack = {{16, 1U}, {24, kStack + 512}, {40, kStack + 520}};
  EXPECT_EQ(program.unwind({"early", {}, stack}), "early !bad caller");
  for (size_t auxiliary = 56; auxiliary < 256; auxiliary += 16) stack[auxiliary] = 1U;
  EXPECT_EQ(program.unwind({"early", {}, stack}), "early");
}

}  // namespace
}  // namespace flame::test
