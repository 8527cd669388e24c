// Splits an x86-64 instruction into its fields, whatever it does.
#pragma once

#include <cstdint>

#include "host/profiling/unwind/instruction.h"

namespace flame::host::unwind {

inline constexpr size_t kMaxX86InstructionBytes = 15;

// The general registers that an opcode writes. Each is its letter in the opcode tables.
enum class X86Writes : char {
  kNothing = '-',
  kReg = 'r',  // The one that ModRM's middle field names.
  kRegByte = 'R',
  kRm = 'm',  // The one that its last field names, unless that is memory.
  kRmByte = 'M',
  kBoth = 'x',
  kBothBytes = 'X',
  kRax = 'a',
  kRdx = 'd',
  kRaxAndRdx = 'D',
  kStringRegisters = 's',  // rax, rcx, rsi and rdi
  kSpecial = '*',          // It depends on more than the opcode, or the analysis needs the value.
};

struct X86Encoding {
  enum Map : uint8_t { kOneByte, k0F, k0F38, k0F3A, kHalfFloat = 5, kXop9 = 9, kXopA };
  static constexpr uint8_t kNoRegister = 16;
  static constexpr uint8_t kNextInstruction = 17;  // As a base.

  bool is_valid = false;
  uint8_t length = 0;
  uint8_t map = kOneByte;
  uint8_t opcode = 0;
  X86Writes writes = X86Writes::kNothing;

  uint8_t repeat = 0;  // 0xf2 or 0xf3, which also select among vector instructions.
  bool has_rex = false;
  bool has_vex = false;  // Or EVEX or XOP.
  bool is_64_bit = false;
  bool is_16_bit = false;
  bool has_odd_address = false;  // It is cut to 32 bits, or relative to fs or gs.

  // Registers are numbered as in the encoding, with the bits that prefixes add.
  uint8_t reg = 0;
  uint8_t rm = 0;  // Without ModRM, the register in the opcode.
  uint8_t vex_register = 0;
  bool has_memory = false;  // At base + (index << scale) + displacement, in place of `rm`.
  uint8_t base = kNoRegister;
  uint8_t index = kNoRegister;
  uint8_t scale = 0;
  int32_t displacement = 0;
  int64_t immediate = 0;

  // Which of a group of instructions that share an opcode this is.
  uint8_t extension() const { return reg & 7; }
};

// What is no instruction, or is cut short, is invalid and one byte long.
X86Encoding read_x86_encoding(Bytes code);

}  // namespace flame::host::unwind
