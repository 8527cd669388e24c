// Tables as real toolchains get them wrong. Each stack also holds a stale return address where the
// table would look, so that believing it gives a false caller and not just a truncated stack.
#include <gtest/gtest.h>

#include "tests/host/profiling/unwind/assembled_program.h"

namespace flame::test {
namespace {

constexpr int kRiscvRa = 1;
constexpr int kRiscvT0 = 5;
constexpr int kArm64X9 = 9;
constexpr int kArm64Lr = 30;

// It calls through a pointer, so it can be anything's caller.
constexpr const char* kRiscvMain = R"(
    main:    addi sp, sp, -16
             sd ra, 8(sp)
             jalr a0
    resumed: ld ra, 8(sp)
             addi sp, sp, 16
             ret
)";
constexpr const char* kArm64Main = R"(
    main:    stp x29, x30, [sp, #-16]!
             blr x0
    resumed: ldp x29, x30, [sp], #16
             ret
)";

TEST(WrongTables, OmitEpiloguesAndFramelessPaths) {
  const AssembledProgram program(arch::Arch::kRiscv64, std::string(kRiscvMain) + R"(
              .cfi_startproc
              beqz a0, early
              bltz a0, indirect
              addi sp, sp, -16
              .cfi_def_cfa_offset 16
              sd ra, 8(sp)
              .cfi_offset ra, -8
              jalr a1
    body:     ld ra, 8(sp)
              addi sp, sp, 16
    shrunk:   ret
    early:    li a0, 1
              ret
    indirect: jr a2
              .cfi_endproc)");
  for (const std::string at : {"shrunk", "early", "indirect"}) {
    EXPECT_EQ(program.unwind({at, {{kRiscvRa, "resumed"}}, {{8, "root"}}}), at + " resumed root");
  }
  EXPECT_EQ(program.unwind({"body", {}, {{8, "resumed"}, {24, "root"}}}), "body resumed root");
}

TEST(WrongTables, DescribeAPrologueTooLateOrTooEarly) {
  const AssembledProgram program(arch::Arch::kAarch64, std::string(kArm64Main) + R"(
           .cfi_startproc
           sub sp, sp, #32
    late:  str x30, [sp, #16]
           .cfi_def_cfa_offset 32
           .cfi_offset x30, -16
           blr x1
           brk #0
           .cfi_endproc
           .cfi_startproc
           sub sp, sp, #32
           .cfi_def_cfa_offset 32
           .cfi_offset x30, -16
    early: str x30, [sp, #16]
           blr x1
           brk #0
           .cfi_endproc)");
  for (const std::string at : {"late", "early"}) {
    EXPECT_EQ(
        program.unwind({at, {{kArm64Lr, "resumed"}}, {{8, "resumed"}, {16, "root"}, {40, "root"}}}),
        at + " resumed root");
  }
}

TEST(WrongTables, AreNotSuspectedOfAPrologueThatStoresThroughATemporary) {
  const AssembledProgram program(arch::Arch::kRiscv64, std::string(kRiscvMain) + R"(
             .cfi_startproc
             addi sp, sp, -32
             .cfi_def_cfa_offset 32
             addi a4, sp, 16
    unsaved: sd ra, 8(a4)
             sd s0, 0(a4)
             .cfi_offset ra, -8
             .cfi_offset s0, -16
             jalr a1
             ebreak
             .cfi_endproc)");
  EXPECT_EQ(program.unwind({"unsaved", {{kRiscvRa, "resumed"}}, {{40, "root"}}}),
            "unsaved resumed root");
}

TEST(WrongTables, AreEmptyInAnOutlinedEpilogue) {
  const AssembledProgram program(arch::Arch::kAarch64, std::string(kArm64Main) + R"(
              .cfi_startproc
    epilogue: add sp, sp, #48
              ret
              .cfi_endproc)");
  EXPECT_EQ(program.unwind({"epilogue", {{kArm64Lr, "resumed"}}, {{8, "resumed"}, {56, "root"}}}),
            "epilogue resumed root");
}

TEST(WrongTables, OfDroppedFunctionsCoverLiveCode) {
  const std::string source = std::string(kArm64Main) + R"(
          .cfi_sections .debug_frame
          .section .text.dropped, "ax"
          .cfi_startproc
          .cfi_def_cfa_offset 64
          .cfi_offset x30, -8
          .fill 0x8000, 4, 0xd503201f
          .cfi_endproc
          .cfi_startproc
          .cfi_def_cfa_offset 64
          .cfi_offset x30, -8
          .fill 0x8000, 4, 0xd503201f
          .cfi_endproc
          .text
          .cfi_startproc   // Nothing but its own table can unwind this.
          .cfi_def_cfa_offset 16
          .cfi_offset x30, -8
    live: brk #0
          .cfi_endproc)";
  for (const std::string linker : {"bfd", "gold"}) {
    const AssembledProgram program(
        arch::Arch::kAarch64, source,
        {"-Wl,--gc-sections", "-Wl,-Ttext-segment=0x20000", "-fuse-ld=" + linker});
    ASSERT_LT(program.address("live"), 0x40000);
    EXPECT_EQ(program.unwind({"live", {}, {{8, "resumed"}, {24, "root"}, {56, "root"}}}),
              "live resumed root")
        << linker;
  }
}

TEST(WrongTables, AreEmptyWhereThePrologueWasOutlined) {
  const AssembledProgram program(arch::Arch::kRiscv64, std::string(kRiscvMain) + R"(
              .cfi_startproc
              jal t0, outlined
    made:     jal leaf
              jal leaf
              jal t0, shared
              jal leaf
    body:     jal t0, shared
              ld ra, 24(sp)
              addi sp, sp, 32
              ret
              .cfi_endproc
              .cfi_startproc
    outlined: addi sp, sp, -32
    grown:    sd ra, 24(sp)
    saved:    jr t0
              .cfi_endproc
    shared:   mul a0, a0, a1
              jr t0
    leaf:     beqz a0, leaf
              ret)");
  const std::map<size_t, Word> stack = {{8, "root"}, {24, "resumed"}, {40, "root"}};
  EXPECT_EQ(program.unwind({"body", {{kRiscvRa, "body"}}, stack}), "body resumed root");
  EXPECT_EQ(program.unwind({"leaf", {{kRiscvRa, "body"}}, stack}), "leaf body resumed root");
  const std::map<int, Word> in_helper = {{kRiscvRa, "resumed"}, {kRiscvT0, "made"}};
  EXPECT_EQ(program.unwind({"outlined", in_helper, stack}), "outlined made resumed root");
  EXPECT_EQ(program.unwind({"grown", in_helper, {{24, "root"}, {40, "root"}}}),
            "grown made resumed root");
  EXPECT_EQ(program.unwind({"saved", in_helper, stack}), "saved made resumed root");
}

TEST(WrongTables, KeepTheSavedRegistersButNotTheSizeOfAnOutlinedFrame) {
  const AssembledProgram program(arch::Arch::kRiscv64, std::string(kRiscvMain) + R"(
              .cfi_startproc
              jal t0, outlined
              .cfi_offset ra, -8
    made:     jalr a1
    body:     ld ra, 24(sp)
              addi sp, sp, 32
              ret
              .cfi_endproc
    outlined: addi sp, sp, -32
              sd ra, 24(sp)
              jr t0
    callee:   addi sp, sp, -16
              sd ra, 8(sp)
    inner:    ld ra, 8(sp)
              addi sp, sp, 16
              ret)");
  EXPECT_EQ(program.unwind({"inner", {}, {{8, "body"}, {40, "resumed"}, {56, "root"}}}),
            "inner body resumed root");
  EXPECT_EQ(program.unwind({"made", {}, {{24, "resumed"}, {40, "root"}}}), "made resumed root");
}

TEST(WrongTables, MissAReturnAddressThatWaitsInARegisterWhileOutlinedCodeRuns) {
  const AssembledProgram program(arch::Arch::kAarch64, std::string(kArm64Main) + R"(
              .cfi_startproc
              mov x9, x30
              bl outlined
    back:     mov x30, x9
              ret
              .cfi_endproc
    outlined: add x0, x0, #1
              ret)");
  const std::map<int, Word> registers = {{kArm64Lr, "back"}, {kArm64X9, "resumed"}};
  EXPECT_EQ(program.unwind({"outlined", registers, {{8, "root"}}}), "outlined back resumed root");
  EXPECT_EQ(program.unwind({"back", registers, {{8, "root"}}}), "back resumed root");
}

TEST(WrongTables, KeepACallerThatLongjmpHasDropped) {
  const AssembledProgram program(arch::Arch::kRiscv64, std::string(kRiscvMain) + R"(
             .cfi_startproc
    longjmp: ld ra, 0(a0)
    loaded:  ld sp, 8(a0)
             ret
             .cfi_endproc)");
  EXPECT_EQ(program.unwind({"longjmp", {{kRiscvRa, "resumed"}}, {{8, "root"}}}),
            "longjmp resumed root");
  EXPECT_EQ(program.unwind({"loaded", {{kRiscvRa, "resumed"}}, {{8, "root"}}}),
            "loaded !switching");
}

// The shape of libgcc's _Unwind_RaiseException, whose last real call overwrites the saved
// registers.
TEST(WrongTables, KeepACallerThatAThrowHasReplaced) {
  const AssembledProgram program(arch::Arch::kRiscv64, std::string(kRiscvMain) + R"(
                .cfi_startproc
                addi sp, sp, -32
                sd ra, 24(sp)
                sd a2, 8(sp)
                .cfi_def_cfa_offset 32
                .cfi_offset ra, -8
                .cfi_offset a2, -24
                jalr s1
    searching:  li a4, 0
                beqz a0, 1f
                jalr s2
    installing: mv s3, a0
                jal hook
                mv a4, s3
    1:          ld ra, 24(sp)
                addi sp, sp, 32
                add sp, sp, a4
                ret
                .cfi_endproc
    hook:       ret
    leaf:       beqz a0, leaf
                ret)");
  const std::map<size_t, Word> stack = {{24, "resumed"}, {40, "root"}};
  EXPECT_EQ(program.unwind({"leaf", {{kRiscvRa, "searching"}}, stack}),
            "leaf searching resumed root");
  EXPECT_EQ(program.unwind({"leaf", {{kRiscvRa, "installing"}}, stack}),
            "leaf installing !switching");
}

TEST(WrongTables, MissTheWordThatARetpolinePushes) {
  const AssembledProgram program(arch::Arch::kX86_64, R"(
    main:    push %rax
             call thunk
    resumed: pop %rax
             ret
    thunk:   .cfi_startproc
             call store
    trap:    pause
             lfence
             jmp trap
    store:   mov %r11, (%rsp)
    leaving: ret
             .cfi_endproc)");
  for (const std::string at : {"store", "leaving"}) {
    EXPECT_EQ(program.unwind({at, {}, {{0, "trap"}, {8, "resumed"}, {24, "root"}}}),
              at + " resumed root");
  }
}

}  // namespace
}  // namespace flame::test
