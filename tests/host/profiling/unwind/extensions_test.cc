// Scalable vectors, and T-Head's own instructions.
#include <gtest/gtest.h>

#include "host/profiling/unwind/architecture.h"
#include "tests/host/profiling/unwind/assembled_program.h"

namespace flame::test {
namespace {

constexpr int kRa = 1;

Moment with_vectors(const std::string& at, size_t root_offset, uint32_t vector_bytes) {
  return {.at = at, .stack = {{root_offset, "root"}}, .vector_bytes = vector_bytes};
}

TEST(Vectors, SizeAFrameByItsTable) {
  const AssembledProgram riscv(arch::Arch::kRiscv64, R"(
    main: .cfi_startproc   # cfa = sp + 16 + 2 * vlenb
          .cfi_escape 0x0f, 13, 0x72, 0, 0x11, 16, 0x22, 0x11, 2, 0x92, 0xa2, 0x38, 0, 0x1e, 0x22
          .cfi_offset ra, -8
          ebreak
          .cfi_endproc)");
  const AssembledProgram sve(arch::Arch::kAarch64, R"(
    main: .cfi_startproc   // cfa = sp + 16 + 16 * VG, with x30 at cfa - 8 - 16 * VG
          .cfi_escape 0x0f, 10, 0x8f, 0, 0x92, 46, 0, 0x40, 0x1e, 0x23, 16, 0x22
          .cfi_escape 0x10, 30, 10, 0x11, 0x78, 0x22, 0x11, 0x70, 0x92, 46, 0, 0x1e, 0x22
          brk #0
          .cfi_endproc)");
  for (const uint32_t bytes : {16, 32, 256}) {
    EXPECT_EQ(riscv.unwind(with_vectors("main", 8 + 2 * bytes, bytes)), "main root");
    EXPECT_EQ(sve.unwind(with_vectors("main", 8, bytes)), "main root");
  }
  EXPECT_EQ(riscv.unwind(with_vectors("main", 8, 0)), "main !no vector length");
  EXPECT_EQ(sve.unwind(with_vectors("main", 8, 0)), "main !no vector length");
}

TEST(Vectors, SizeAFrameWithNoTable) {
  const AssembledProgram riscv(arch::Arch::kRiscv64, R"(
    main:   addi sp, sp, -16
            sd ra, 8(sp)
            csrr a1, 0xc22
            li a2, 7
            mul a1, a1, a2
            sub sp, sp, a1
            jalr a0
    body:   csrr a0, 0xc22
            slli a1, a0, 3
    midway: sub a1, a1, a0
            add sp, sp, a1
            ld ra, 8(sp)
            addi sp, sp, 16
            ret)");
  const AssembledProgram sve(arch::Arch::kAarch64, R"(
          .arch armv8.2-a+sve
    main: str x30, [sp, #-16]!
          cntb x12, all, mul #5
          sub sp, sp, x12
          addpl sp, sp, #-16
          blr x0
    body: addvl sp, sp, #7
          ldr x30, [sp], #16
          ret)");
  for (const uint32_t bytes : {16, 64}) {
    EXPECT_EQ(riscv.unwind(with_vectors("body", 8 + 7 * bytes, bytes)), "body root");
    EXPECT_EQ(riscv.unwind(with_vectors("midway", 8 + 7 * bytes, bytes)), "midway root");
    EXPECT_EQ(sve.unwind(with_vectors("body", size_t{7} * bytes, bytes)), "body root");
  }
}

TEST(Thead, FollowsLoadsAndStoresThatMoveTheStackPointer) {
  const AssembledProgram program(arch::Arch::kRiscv64, R"(
            .option arch, +xtheadmemidx, +xtheadba, +xtheadbb, +xtheadcondmov, +xtheadmac
    main:   th.sdib ra, (sp), -2, 3
    saved:  li t1, -8
            th.addsl sp, sp, t1, 3
            jalr a0
    body:   th.extu a0, a0, 31, 0
            th.mveqz a1, a0, a2
            th.mula a0, a1, a2
            th.lrd a0, a0, a1, 3
            addi sp, sp, 64
            th.ldia ra, (sp), 2, 3
    popped: ret)");
  EXPECT_EQ(program.unwind({"main", {{kRa, "root"}}}), "main root");
  EXPECT_EQ(program.unwind({"saved", {}, {{0, "root"}}}), "saved root");
  EXPECT_EQ(program.unwind({"body", {}, {{64, "root"}}}), "body root");
  EXPECT_EQ(program.unwind({"popped", {{kRa, "root"}}}), "popped root");
}

// The formats and numbers are those of version 0.7.1 of the vector specification.
constexpr uint32_t vector_operation(uint32_t funct6, uint32_t funct3, uint32_t rd, uint32_t rs1) {
  return funct6 << 26 | 1 << 25 | 4 << 20 | rs1 << 15 | funct3 << 12 | rd << 7 | 0x57;
}
constexpr uint32_t vector_memory(uint32_t opcode, uint32_t high_bits, uint32_t width, uint32_t vd) {
  return high_bits << 26 | 1 << 25 | 10 << 15 | width << 12 | vd << 7 | opcode;
}

// The integer register that an instruction writes, or 0.
int register_written_by(uint32_t word) {
  const auto decoded = host::unwind::decode_riscv64({reinterpret_cast<uint8_t*>(&word), 4}, 0);
  EXPECT_EQ(decoded.bytes, 4);
  EXPECT_EQ(decoded.flow, host::unwind::Flow::kNext);
  const bool writes = !decoded.effects().empty() && decoded.effects()[0].reg != arch::kRegNone;
  return writes ? decoded.effects()[0].reg : 0;
}

TEST(Thead, VectorRegistersAreNotTakenForRaOrSp) {
  for (const uint32_t vd : {1, 2}) {
    for (uint32_t funct6 = 0; funct6 < 64; ++funct6) {
      for (uint32_t funct3 = 0; funct3 < 7; ++funct3) {
        // Neither version has a vector destination in these.
        if (funct3 == 2 && (funct6 == 0x10 || funct6 == 0x15)) continue;
        EXPECT_EQ(register_written_by(vector_operation(funct6, funct3, vd, 17)), 0) << funct6;
      }
    }
    for (const uint32_t width : {0, 5, 6, 7}) {
      EXPECT_EQ(register_written_by(vector_memory(0x07, 4, width, vd)), 0);  // vlb.v and its kin
      EXPECT_EQ(register_written_by(vector_memory(0x27, 0, width, vd)), 0);  // vsb.v
    }
    EXPECT_EQ(register_written_by(vector_memory(0x2f, 3, 6, vd)), 0);  // vamoswapw.v
  }
}

TEST(Thead, VectorInstructionsThatWriteAnIntegerRegisterAreSeenTo) {
  constexpr uint32_t kS0 = 8;
  EXPECT_EQ(register_written_by(vector_operation(0x0c, 2, kS0, 10)), kS0);  // vext.x.v
  EXPECT_EQ(register_written_by(vector_operation(0x14, 2, kS0, 0)), kS0);   // vmpopc.m
  EXPECT_EQ(register_written_by(vector_operation(0x15, 2, kS0, 0)), kS0);   // vmfirst.m
  EXPECT_EQ(register_written_by(vector_operation(0x00, 7, kS0, 10)), kS0);  // vsetvli
}

}  // namespace
}  // namespace flame::test
