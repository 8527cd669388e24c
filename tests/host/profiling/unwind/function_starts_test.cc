#include <gtest/gtest.h>

#include "tests/host/profiling/unwind/assembled_program.h"

namespace flame::test {
namespace {

TEST(FunctionStarts, ComeFromTheTables) {
  const AssembledProgram program(arch::Arch::kRiscv64, R"(
    main:   ret
    tabled: .cfi_startproc
            ret
    island: ret
            .cfi_endproc
    after:  ret)");
  EXPECT_EQ(program.function_of("island"), "tabled");
  EXPECT_EQ(program.function_of("after"), "after");
}

// Only main is called directly.
TEST(FunctionStarts, AreFoundAmongInstructionsThatNothingCalls) {
  const AssembledProgram program(arch::Arch::kRiscv64, R"(
    main:     addi sp, sp, -16
              sd ra, 8(sp)
              j 1f
    framed:   jalr a0
              j 1f
    1:        ld ra, 8(sp)
              addi sp, sp, 16
              j tail
    rotated:  j 2f
    loop:     addi a0, a0, -1
    2:        bnez a0, loop
              ret
    switches: li a1, 1
              bltu a1, a0, 3f
              lla a1, table
              slli a0, a0, 2
              add a0, a0, a1
              lw a0, 0(a0)
              add a0, a0, a1
              jr a0
    3:        ret
    4:        ret
    case:     li a0, 2
              ret
    tail:     addi a0, a0, 1
    last:     ret
              .section .rodata
    table:    .word 4b - table, case - table)");
  EXPECT_EQ(program.function_of("framed"), "main");
  EXPECT_EQ(program.function_of("loop"), "rotated");
  EXPECT_EQ(program.function_of("case"), "switches");
  EXPECT_EQ(program.function_of("last"), "tail");
}

}  // namespace
}  // namespace flame::test
