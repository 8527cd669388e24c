// What the two instruction sets of 32-bit Arm have in common, once their fields are taken apart.
#pragma once

#include "host/profiling/unwind/instruction.h"

namespace flame::host::unwind::arm {

constexpr arch::Register kSp = 13;
constexpr arch::Register kLink = 14;
// As the destination of an effect, it holds where the instruction goes.
constexpr arch::Register kR15 = 15;

// What lld puts between functions.
constexpr uint32_t kLldFiller = 0xd4d4d4d4;

constexpr arch::Register register_at(uint32_t word, int low) {
  return bits(word, low + 3, low);
}

// An immediate, or a register that is shifted left.
struct Operand {
  arch::Register index = kZero;
  uint8_t shift = 0;
  int64_t immediate = 0;

  static Operand of(uint32_t number) { return {.immediate = static_cast<int32_t>(number)}; }
};

// A load or store of one register, or of two in a row.
struct Transfer {
  bool is_load = false;
  uint8_t bytes = 4;
  arch::Register reg = 0;
  arch::Register second = kZero;
  arch::Register base = 0;
  Operand offset;
  bool adds = true;
  bool offsets_first = true;
  bool writes_back = false;
};

// Builds one Instruction.
class Builder {
 public:
  // `pc` is what the instruction reads from r15.
  Builder(Bytes code, uint64_t address, uint64_t pc, uint8_t bytes)
      : code_(code), address_(address), pc_(pc) {
    out.bytes = bytes;
  }

  uint64_t pc() const { return pc_; }
  uint64_t aligned_pc() const { return pc_ & ~uint64_t{3}; }

  // Of a field where 15 means no register.
  void clobber(arch::Register reg) {
    if (reg != kR15) out.clobber(reg);
  }
  void move(arch::Register reg, const Operand& value) { add(reg, kZero, value); }
  void add(arch::Register reg, arch::Register base, const Operand& amount);
  void subtract(arch::Register reg, arch::Register base, const Operand& amount);
  // Any other arithmetic.
  void compute(arch::Register reg);
  void move_top(arch::Register reg, uint32_t half);
  void compare(int64_t limit) { out.emit({.op = Effect::Op::kRangeCheck, .immediate = limit}); }
  void jump_to(arch::Register target);

  void transfer(const Transfer& transfer);
  // ldm and stm, with the P and U bits as `before` and `upwards`.
  void transfer_list(bool is_load, uint16_t list, arch::Register base, bool before, bool upwards,
                     bool writes_back);
  void table_branch(arch::Register base, arch::Register index, uint8_t entry_bytes);
  // Floating point among them. Both sets have the same low 28 bits.
  void coprocessor(uint32_t word);
  void vector_transfer(uint32_t word);

  Instruction out;

 private:
  arch::Register read(arch::Register reg);
  void load_literal(const Transfer& transfer, uint64_t address);
  void mark_data(uint64_t address, uint64_t bytes);

  Bytes code_;
  uint64_t address_;
  uint64_t pc_;
};

}  // namespace flame::host::unwind::arm
