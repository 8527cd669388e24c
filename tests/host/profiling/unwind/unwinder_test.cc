#include <gtest/gtest.h>

#include "tests/host/profiling/unwind/assembled_program.h"

namespace flame::test {
namespace {

constexpr int kX19 = 19;
constexpr int kX29 = 29;
constexpr int kLr = 30;

// Nothing but the table can unwind it.
constexpr const char* kSigningMain = R"(
    main: .cfi_startproc
          paciasp
          .cfi_negate_ra_state
          stp x19, x30, [sp, #-32]!
          .cfi_def_cfa_offset 32
          .cfi_offset x19, -32
          .cfi_offset x30, -24
          mov x19, sp
          .cfi_def_cfa_register x19
          mov sp, x0
    body: brk #0
          .cfi_endproc)";

void expect_signing_main_to_unwind(const AssembledProgram& program) {
  const uint64_t signed_root = program.address("root") | 0x007f'ff80'0000'0000;
  EXPECT_EQ(program.unwind({"body", {{kX19, kStack + 64}}, {{72, signed_root}}}), "body root");
}

TEST(Cfi, StripsSignaturesAndTakesTheCfaFromAnyRegister) {
  expect_signing_main_to_unwind({arch::Arch::kAarch64, kSigningMain});
}

TEST(Cfi, ReadsACompressedDebugFrame) {
  const std::string source = std::string(".cfi_sections .debug_frame\n") + kSigningMain;
  expect_signing_main_to_unwind({arch::Arch::kAarch64, source, {"-gz"}});
}

TEST(Cfi, FindsEhFrameWithoutSectionHeaders) {
  AssembledProgram program(arch::Arch::kAarch64, kSigningMain, {"-Wl,--eh-frame-hdr"});
  program.remove_section_headers();
  expect_signing_main_to_unwind(program);
}

TEST(Cfi, EvaluatesTheExpressionOfAPlt) {
  const AssembledProgram program(arch::Arch::kX86_64, R"(
            .p2align 4
    main:   .cfi_startproc   # cfa = rsp + 8 + ((rip & 15) >= 11) * 8
            .cfi_escape 0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22
            jmp *0(%rip)
            push $1000
    pushed: hlt
            .cfi_endproc)");
  EXPECT_EQ(program.unwind({"main", {}, {{0, "root"}}}), "main root");
  EXPECT_EQ(program.unwind({"pushed", {}, {{8, "root"}}}), "pushed root");
}

constexpr const char* kAarch64Program = R"(
    main:      paciasp
               stp x29, x30, [sp, #-48]!
    saved:     mov x29, sp
               bl stub
    resumed:   ldp x29, x30, [sp], #48
    popped:    autiasp
               ret
    stub:      adrp x16, main
               ldr x17, [x16, #8]
    jump:      br x17
    sigreturn: mov x8, #139
               svc #0
               brk #0
    opaque:    brk #0)";

TEST(Aarch64, UnwindsProloguesEpiloguesAndStubsWithNoTables) {
  const AssembledProgram program(arch::Arch::kAarch64, kAarch64Program);
  EXPECT_EQ(program.unwind({"main", {{kLr, "root"}}}), "main root");
  EXPECT_EQ(program.unwind({"saved", {}, {{8, "root"}}}), "saved root");
  EXPECT_EQ(program.unwind({"popped", {{kLr, "root"}}}), "popped root");
  EXPECT_EQ(program.unwind({"stub", {{kLr, "resumed"}}, {{8, "root"}}}), "stub resumed root");
  EXPECT_EQ(program.unwind({"jump", {{kLr, "resumed"}}, {{8, "root"}}}), "jump resumed root");
}

TEST(Aarch64, CrossesASignalFrame) {
  const AssembledProgram program(arch::Arch::kAarch64, kAarch64Program);
  EXPECT_EQ(program.unwind({"sigreturn", {}, {{552, "root"}, {560, kStack + 8192}, {568, "main"}}}),
            "sigreturn main root");
}

TEST(Aarch64, FallsBackOnTheFramePointerAndSaysSo) {
  const AssembledProgram program(arch::Arch::kAarch64, kAarch64Program);
  EXPECT_EQ(program.unwind(
                {"opaque", {{kX29, kStack}}, {{0, kStack + 96}, {8, "resumed"}, {104, "root"}}}),
            "opaque resumed? root");
  EXPECT_EQ(program.unwind({"opaque", {{kX29, kStack}}, {{8, "popped"}}}), "opaque !no rule");
}

TEST(Aarch64, GivesALeafTheCallerThatTheKernelsWalkLeavesOut) {
  const AssembledProgram program(arch::Arch::kAarch64, kAarch64Program);
  EXPECT_EQ(program.unwind({"stub", {{kLr, "resumed"}, {kX29, kStack}}, {}, 0, {"stub", "root"}}),
            "stub resumed root?");
}

TEST(X86_64, UnwindsEpiloguesAndStubs) {
  const AssembledProgram program(arch::Arch::kX86_64, R"(
    main:     push %rbp
              mov %rsp, %rbp
              sub $16, %rsp
              call stub
    resumed:  add $16, %rsp
              pop %rbp
              ret
    stub:     jmp *0(%rip))");
  EXPECT_EQ(program.unwind({"stub", {}, {{0, "resumed"}, {32, "root"}}}), "stub resumed root");
}

TEST(Unwinder, FollowsAnEndlessKernelWalkOnlyToTheLimit) {
  const uint64_t registers[] = {0x7000, 0x1000};  // sp, pc
  const host::unwind::CodeRegion code{.start = 0x1000, .end = 0x2000};
  std::vector<host::unwind::UnwoundFrame> frames;
  EXPECT_EQ(
      host::unwind::repair_callchain(arch::Arch::kX86_64, std::vector<uint64_t>(200'000, 0x1004),
                                     {3 << 7, {reinterpret_cast<const char*>(registers), 16}},
                                     host::unwind::RegionTree().with(code), frames),
      host::unwind::StackEnd::kTooDeep);
  EXPECT_EQ(frames.size(), 16384);
}

TEST(Unwinder, GivesOnlyTheSampledAddressWithoutAStackPointer) {
  const uint64_t pc = 0x10400;
  std::vector<host::unwind::UnwoundFrame> frames;
  EXPECT_EQ(host::unwind::unwind(arch::Arch::kArmv7,
                                 {1 << 15, {reinterpret_cast<const char*>(&pc), 8}}, {}, frames),
            host::unwind::StackEnd::kNoRule);
  ASSERT_EQ(frames.size(), 1);
  EXPECT_EQ(frames[0].lookup_address, pc);
  EXPECT_EQ(host::unwind::unwind(arch::Arch::kRiscv64, {}, {}, frames),
            host::unwind::StackEnd::kNoRegisters);
  EXPECT_TRUE(frames.empty());
}

}  // namespace
}  // namespace flame::test
