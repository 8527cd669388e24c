#include <gtest/gtest.h>

#include "tests/host/profiling/unwind/assembled_program.h"

namespace flame::test {
namespace {

constexpr int kRa = 1;
constexpr int kS0 = 8;

AssembledProgram riscv(const std::string& source, const Arguments& flags = {}) {
  return {arch::Arch::kRiscv64, source, flags};
}

constexpr const char* kMainAndLeaf = R"(
    main:     addi sp, sp, -32
    grown:    sd ra, 24(sp)
    saved:    jal leaf
    resumed:  ld ra, 24(sp)
    reloaded: addi sp, sp, 32
    shrunk:   ret
    leaf:     addi a0, a0, 1
              ret)";

TEST(Riscv64, UnwindsEveryInstructionOfAFunctionWithNoTables) {
  const auto program = riscv(kMainAndLeaf);
  for (const std::string at : {"main", "grown", "reloaded", "shrunk"}) {
    EXPECT_EQ(program.unwind({at, {{kRa, "root"}}}), at + " root");
  }
  EXPECT_EQ(program.unwind({"resumed", {{kRa, "resumed"}}, {{24, "root"}}}), "resumed root");
  EXPECT_EQ(program.unwind({"leaf", {{kRa, "resumed"}}, {{24, "root"}}}), "leaf resumed root");
}

TEST(Riscv64, LeavesAFunctionThatIsInItsLastSystemCall) {
  const auto program = riscv(R"(
    main:    addi sp, sp, -16
             sd ra, 8(sp)
             jal quit
    resumed: ebreak
    quit:    li a7, 94
             ecall
    exiting: ebreak)");
  EXPECT_EQ(program.unwind({"exiting", {{kRa, "resumed"}}, {{8, "root"}}}), "exiting resumed root");
}

TEST(Riscv64, NeedsNoSectionHeaders) {
  auto program = riscv(kMainAndLeaf);
  program.remove_section_headers();
  EXPECT_EQ(program.unwind({"leaf", {{kRa, "resumed"}}, {{24, "root"}}}), "leaf resumed root");
}

TEST(Riscv64, OverrulesATableThatOmitsTheFrame) {
  const auto program = riscv(std::string(".cfi_startproc") + kMainAndLeaf + "\n.cfi_endproc");
  EXPECT_EQ(program.unwind({"leaf", {{kRa, "resumed"}}, {{24, "root"}}}), "leaf resumed root");
}

TEST(Riscv64, ACutStackIsNeverARoot) {
  const auto program = riscv(kMainAndLeaf);
  EXPECT_EQ(program.unwind({"leaf", {{kRa, "resumed"}}, {}, 24}), "leaf resumed !copy ended");
  EXPECT_EQ(program.unwind({"leaf", {{kRa, "resumed"}}}), "leaf resumed !bad caller");
  EXPECT_EQ(program.unwind({"leaf", {{kRa, "reloaded"}}}), "leaf !bad caller");
}

TEST(Riscv64, FindsTheSizeOfABigFrameInATemporary) {
  const auto program = riscv(R"(
    main:  lui t0, 0xffffb
           addi sp, sp, -16
           sd ra, 8(sp)
           add sp, sp, t0
           jalr a0
    body:  lui t0, 5
    late:  add sp, sp, t0
           ld ra, 8(sp)
           addi sp, sp, 16
           ret)");
  EXPECT_EQ(program.unwind({"body", {}, {{20488, "root"}}}), "body root");
  EXPECT_EQ(program.unwind({"late", {}, {{20488, "root"}}}), "late root");
}

TEST(Riscv64, UsesTheFramePointerOfAFunctionThatCallsAlloca) {
  const auto program = riscv(R"(
    main:    addi sp, sp, -16
             sd s0, 0(sp)
             addi s0, sp, 16
    unsaved: sd ra, 8(sp)
             sub sp, sp, a0
             jalr a1
    body:    addi sp, s0, -16
             ld ra, 8(sp)
             ld s0, 0(sp)
             addi sp, sp, 16
             ret)");
  EXPECT_EQ(program.unwind({"body", {{kS0, kStack + 416}}, {{408, "root"}}}), "body root");
  EXPECT_EQ(program.unwind({"unsaved", {{kRa, "root"}, {kS0, kStack + 16}}}), "unsaved root");
}

TEST(Riscv64, DoesNotRunOnFromACallThatNeverReturns) {
  const auto program = riscv(R"(
    main:    addi sp, sp, -48
             sd ra, 40(sp)
             jal abort
    aborted: addi sp, sp, -16   # Another function, called only through a pointer.
             sd ra, 8(sp)
             jalr a0
             ld ra, 8(sp)
             addi sp, sp, 16
             ret
    abort:   j abort)");
  EXPECT_EQ(program.unwind({"abort", {{kRa, "aborted"}}, {{40, "root"}}}), "abort aborted root");
}

TEST(Riscv64, UnwindsAShrinkWrappedLoopThatNeverEnds) {
  const auto program = riscv(R"(
    main:  bnez a0, 1f
    early: ret
    1:     addi sp, sp, -64
           sd ra, 56(sp)
    2:     jalr s1
    loop:  j 2b)");
  EXPECT_EQ(program.unwind({"early", {{kRa, "root"}}}), "early root");
  EXPECT_EQ(program.unwind({"loop", {{kRa, "loop"}}, {{56, "root"}}}), "loop root");
}

TEST(Riscv64, TellsJumpsWithinAFunctionFromTailCalls) {
  const auto program = riscv(R"(
    main:     addi sp, sp, -16
              sd ra, 8(sp)
              lla s1, table
    1:        jalr a1
    dispatch: slli a0, a0, 2
              add a0, a0, s1
              lw a0, 0(a0)
              add a0, a0, s1
              jr a0
    2:        addi a2, a2, 1
    again:    j 1b
    3:        ld ra, 8(sp)
              addi sp, sp, 16
    tail:     jr a3
              .section .rodata
    table:    .word 2b - table, 3b - table)");
  EXPECT_EQ(program.unwind({"dispatch", {{kRa, "dispatch"}}, {{8, "root"}}}), "dispatch root");
  EXPECT_EQ(program.unwind({"again", {{kRa, "dispatch"}}, {{8, "root"}}}), "again root");
  EXPECT_EQ(program.unwind({"tail", {{kRa, "root"}}}), "tail root");
}

// The table of such an interpreter is filled in by relocations, so no path leads to its handlers.
TEST(Riscv64, UnwindsTheHandlersOfAComputedGoto) {
  const auto program = riscv(R"(
    main:    jal t0, __riscv_save_4
             addi sp, sp, -32
             ld a5, 0(s1)
             jr a5
    handler: add a5, a0, s1
             ld a5, 0(a5)
    last:    jr a5)",
                             {"-lgcc"});
  for (const std::string at : {"handler", "last"})
    EXPECT_EQ(program.unwind({at, {}, {{72, "root"}}}), at + " root");
}

TEST(Riscv64, UnwindsAPltStub) {
  const auto program = riscv(R"(
    main: auipc t3, 2
    load: ld t3, 16(t3)
    jump: jalr t1, t3)");
  for (const std::string at : {"main", "load", "jump"})
    EXPECT_EQ(program.unwind({at, {{kRa, "root"}}}), at + " root");
}

TEST(Riscv64, FollowsSaveAndRestoreMillicode) {
  const auto program = riscv(R"(
    main: jal t0, __riscv_save_4
          jalr a0
    body: j __riscv_restore_4)",
                             {"-lgcc"});
  EXPECT_EQ(program.unwind({"main", {{kRa, "root"}}}), "main root");
  EXPECT_EQ(program.unwind({"body", {}, {{40, "root"}}}), "body root");
}

TEST(Riscv64, ReadsTheadPairs) {
  const auto program = riscv(R"(
          .option arch, +xtheadmempair
    main: addi sp, sp, -32
          th.sdd s0, ra, (sp), 1, 4
          jalr a0
    body: th.ldd s0, ra, (sp), 1, 4
          addi sp, sp, 32
          ret)");
  EXPECT_EQ(program.unwind({"body", {}, {{24, "root"}}}), "body root");
}

TEST(Riscv64, ResumesAtTheInterruptedInstructionAfterASignal) {
  const auto program = riscv(std::string(kMainAndLeaf) + R"(
    handler:   ret
    sigreturn: li a7, 139
               ecall)");
  EXPECT_EQ(
      program.unwind({"handler",
                      {{kRa, "sigreturn"}},
                      {{304, "leaf"}, {312, "resumed"}, {320, kStack + 2048}, {2072, "root"}}}),
      "handler sigreturn leaf resumed root");
}

TEST(Riscv64, AThreadsStackEndsInClone) {
  const auto program = riscv(R"(
    main:   ret
            .fill 16, 4, 0x13
    clone:  li a7, 220
            ecall
            beqz a0, 1f
            ret
    1:      ld a1, 0(sp)
            jalr a1
    thread: li a7, 93
            ecall)");
  EXPECT_EQ(program.unwind({"main", {{kRa, "thread"}}}), "main thread");
}

TEST(Riscv64, RepairsTheKernelsWalk) {
  const auto program = riscv(R"(
    main:  addi sp, sp, -16
           sd ra, 8(sp)
           sd s0, 0(sp)
           addi s0, sp, 16
           jalr a0
    inner: jalr a1
    outer: ld ra, 8(sp)
           ld s0, 0(sp)
           addi sp, sp, 16
           ret)");
  // The kernel reports the stale ra, and loses the caller.
  EXPECT_EQ(program.unwind({"inner",
                            {{kRa, "inner"}, {kS0, kStack + 16}},
                            {{0, kStack + 32}, {8, "outer"}},
                            16,
                            {"inner", "inner", "outer", "root"}}),
            "inner outer outer? root?");
}

}  // namespace
}  // namespace flame::test
