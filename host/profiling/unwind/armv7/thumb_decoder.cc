// T32, or Thumb-2. An instruction inside an IT block reads as if its condition held.
#include <bit>

#include "host/profiling/unwind/architecture.h"
#include "host/profiling/unwind/armv7/arm_operations.h"

namespace flame::host::unwind {
namespace arm {
namespace {

bool starts_wide(uint32_t half) {
  return half >= 0xe800;
}

arch::Register low_register(uint32_t h, int low) {
  return bits(h, low + 2, low);
}

void decode_shift_or_add(Builder& to, uint32_t h) {
  const arch::Register rd = low_register(h, 0);
  const arch::Register rn = low_register(h, 3);
  if (bits(h, 12, 11) == 0) return to.move(rd, {rn, static_cast<uint8_t>(bits(h, 10, 6))});
  if (bits(h, 12, 11) != 3) return to.compute(rd);
  const Operand operand = bit(h, 10) ? Operand::of(bits(h, 8, 6)) : Operand{low_register(h, 6)};
  return bit(h, 9) ? to.subtract(rd, rn, operand) : to.add(rd, rn, operand);
}

void decode_byte_immediate(Builder& to, uint32_t h) {
  const arch::Register rd = low_register(h, 8);
  const Operand operand = Operand::of(bits(h, 7, 0));
  switch (bits(h, 12, 11)) {
    case 0:
      return to.move(rd, operand);
    case 1:
      return to.compare(operand.immediate);
    case 2:
      return to.add(rd, rd, operand);
    default:
      return to.subtract(rd, rd, operand);
  }
}

void decode_two_registers(Builder& to, uint32_t h) {
  if (!bit(h, 10)) {
    const uint32_t operation = bits(h, 9, 6);
    const bool compares = operation == 8 || operation == 10 || operation == 11;
    if (!compares) to.compute(low_register(h, 0));
    return;
  }
  const arch::Register rd = bits(h, 7, 7) << 3 | low_register(h, 0);
  const arch::Register rm = register_at(h, 3);
  switch (bits(h, 9, 8)) {
    case 0:
      return to.add(rd, rd, {rm});
    case 2:
      return to.move(rd, {rm});
    case 3:
      return bit(h, 7) ? to.out.go_through(Flow::kIndirectCall, rm) : to.jump_to(rm);
    default:
      return;
  }
}

void decode_narrow_transfer(Builder& to, uint32_t h) {
  Transfer transfer{.is_load = bit(h, 11), .reg = low_register(h, 0), .base = low_register(h, 3)};
  const uint32_t group = bits(h, 15, 12);
  if (group == 4 || group == 9) {
    transfer.reg = low_register(h, 8);
    transfer.base = group == 4 ? kR15 : kSp;
    transfer.offset = Operand::of(bits(h, 7, 0) * 4);
  } else if (group == 5) {
    constexpr uint8_t kBytes[] = {4, 2, 1, 1, 4, 2, 1, 2};
    transfer.is_load = bits(h, 11, 9) >= 3;
    transfer.bytes = kBytes[bits(h, 11, 9)];
    transfer.offset = {low_register(h, 6)};
  } else {
    constexpr uint8_t kBytes[] = {4, 1, 2};
    transfer.bytes = kBytes[group - 6];
    transfer.offset = Operand::of(bits(h, 10, 6) * transfer.bytes);
  }
  to.transfer(transfer);
}

uint8_t it_block_bytes(Bytes code, uint32_t mask) {
  size_t bytes = 2;
  for (int left = 4 - std::countr_zero(mask); left > 0 && bytes < code.size(); --left) {
    bytes += starts_wide(read_integer(code.subspan(bytes), 2)) ? 4 : 2;
  }
  return bytes;
}

void decode_miscellany(Builder& to, uint32_t h, Bytes code) {
  const uint32_t extra = bits(h, 8, 8);
  if (bits(h, 11, 8) == 0) {
    const Operand amount = Operand::of(bits(h, 6, 0) * 4);
    return bit(h, 7) ? to.subtract(kSp, kSp, amount) : to.add(kSp, kSp, amount);
  }
  if (!bit(h, 10) && bit(h, 8))  // cbz, cbnz
    return to.out.go(Flow::kBranch, to.pc() + (bits(h, 9, 9) << 6 | bits(h, 7, 3) << 1));
  if (bits(h, 11, 9) == 2)
    return to.transfer_list(false, extra << kLink | bits(h, 7, 0), kSp, true, false, true);
  if (bits(h, 11, 9) == 6)
    return to.transfer_list(true, extra << kR15 | bits(h, 7, 0), kSp, false, true, true);
  if (bits(h, 10, 8) == 2) return to.compute(low_register(h, 0));  // Extensions and reversals.
  if (bits(h, 11, 8) == 14) return to.out.go(Flow::kStop, 0);      // bkpt
  if (bits(h, 11, 8) == 15 && bits(h, 3, 0) != 0)
    to.out.may_skip_bytes = it_block_bytes(code, bits(h, 3, 0));
}

void decode_narrow_branch(Builder& to, uint32_t h) {
  if (bits(h, 11, 8) == 14) return to.out.go(Flow::kStop, 0);  // udf
  if (bits(h, 11, 8) == 15) return to.out.go(Flow::kSystemCall, 0);
  to.out.go(Flow::kBranch, to.pc() + sign_extend(bits(h, 7, 0), 8) * 2);
}

void decode_narrow(Builder& to, uint32_t h, Bytes code) {
  switch (bits(h, 15, 12)) {
    case 0:
    case 1:
      return decode_shift_or_add(to, h);
    case 2:
    case 3:
      return decode_byte_immediate(to, h);
    case 4:
      return bit(h, 11) ? decode_narrow_transfer(to, h) : decode_two_registers(to, h);
    case 10:
      return to.add(low_register(h, 8), bit(h, 11) ? kSp : kR15, Operand::of(bits(h, 7, 0) * 4));
    case 11:
      return decode_miscellany(to, h, code);
    case 12:
      return to.transfer_list(bit(h, 11), bits(h, 7, 0), low_register(h, 8), false, true, true);
    case 13:
      return decode_narrow_branch(to, h);
    case 14:
      return to.out.go(Flow::kJump, to.pc() + sign_extend(bits(h, 10, 0), 11) * 2);
    default:
      return decode_narrow_transfer(to, h);
  }
}

// From here on, `w` has the first halfword on top.

void decode_pair_or_exclusive(Builder& to, uint32_t w) {
  const bool is_load = bit(w, 20);
  if (bit(w, 24) || bit(w, 21)) {
    return to.transfer({is_load, 4, register_at(w, 12), register_at(w, 8), register_at(w, 16),
                        Operand::of(bits(w, 7, 0) * 4), bit(w, 23), bit(w, 24), bit(w, 21)});
  }
  if (!is_load) return to.clobber(register_at(w, bit(w, 23) ? 0 : 8));
  if (bit(w, 23) && bits(w, 7, 5) == 0)
    return to.table_branch(register_at(w, 16), register_at(w, 0), bit(w, 4) ? 2 : 1);
  to.clobber(register_at(w, 12));
  to.clobber(register_at(w, 8));
}

uint32_t twelve_bits(uint32_t w) {
  return bits(w, 26, 26) << 11 | bits(w, 14, 12) << 8 | bits(w, 7, 0);
}

uint32_t expand_immediate(uint32_t field) {
  constexpr uint32_t kRepeats[] = {1, 0x00010001, 0x01000100, 0x01010101};
  if (field < 0x400) return bits(field, 7, 0) * kRepeats[field >> 8];
  return std::rotr(0x80 | bits(field, 6, 0), static_cast<int>(field >> 7));
}

void decode_arithmetic(Builder& to, uint32_t w, bool is_immediate) {
  enum : uint8_t { kOrr = 2, kOrn = 3, kAdd = 8, kSub = 13 };
  const uint32_t operation = bits(w, 24, 21);
  const arch::Register rd = register_at(w, 8);
  const arch::Register rn = register_at(w, 16);
  const uint32_t number = expand_immediate(twelve_bits(w));
  if (rd == kR15) {
    if (operation == kSub && is_immediate) to.compare(number);
    return;
  }
  if (!is_immediate && bits(w, 5, 4) != 0) return to.compute(rd);
  const auto shift = static_cast<uint8_t>(bits(w, 14, 12) << 2 | bits(w, 7, 6));
  const Operand operand = is_immediate ? Operand::of(number) : Operand{register_at(w, 0), shift};
  if (operation == kAdd) return to.add(rd, rn, operand);
  if (operation == kSub) return to.subtract(rd, rn, operand);
  if (operation == kOrr && rn == kR15) return to.move(rd, operand);
  // It marks an address as Thumb code, which changes nothing that is followed here.
  if (operation == kOrr && is_immediate && number == 1 && rd == rn) return;
  if (operation == kOrn && rn == kR15 && is_immediate) return to.move(rd, Operand::of(~number));
  to.compute(rd);
}

void decode_plain_immediate(Builder& to, uint32_t w) {
  const arch::Register rd = register_at(w, 8);
  const uint32_t half = bits(w, 19, 16) << 12 | twelve_bits(w);
  switch (bits(w, 24, 20)) {
    case 0:
      return to.add(rd, register_at(w, 16), Operand::of(twelve_bits(w)));
    case 4:
      return to.move(rd, Operand::of(half));
    case 10:
      return to.subtract(rd, register_at(w, 16), Operand::of(twelve_bits(w)));
    case 12:
      return to.move_top(rd, half);
    default:
      return to.clobber(rd);
  }
}

void decode_wide_branch(Builder& to, uint32_t w) {
  const uint32_t sign = bits(w, 26, 26);
  const uint32_t j1 = bits(w, 13, 13);
  const uint32_t j2 = bits(w, 11, 11);
  if (bit(w, 14) || bit(w, 12)) {
    const uint32_t top = sign << 2 | (j1 ^ sign ^ 1) << 1 | (j2 ^ sign ^ 1);
    const int64_t offset = sign_extend(top << 21 | bits(w, 25, 16) << 11 | bits(w, 10, 0), 24) * 2;
    return to.out.go(bit(w, 14) ? Flow::kCall : Flow::kJump,
                     (bit(w, 12) ? to.pc() : to.aligned_pc()) + offset);
  }
  if (bits(w, 25, 23) != 7) {
    const uint32_t top = sign << 2 | j2 << 1 | j1;
    const int64_t offset = sign_extend(top << 17 | bits(w, 21, 16) << 11 | bits(w, 10, 0), 20) * 2;
    return to.out.go(Flow::kBranch, to.pc() + offset);
  }
  if (sign != 0) return to.out.go(Flow::kStop, 0);                 // udf
  if (bits(w, 22, 21) == 3) return to.clobber(register_at(w, 8));  // mrs
  if (w == 0xf3af8000) to.out.flow = Flow::kPadding;
}

void decode_wide_transfer(Builder& to, uint32_t w) {
  Transfer transfer{.is_load = bit(w, 20),
                    .bytes = static_cast<uint8_t>(1 << bits(w, 22, 21)),
                    .reg = register_at(w, 12),
                    .base = register_at(w, 16)};
  if (!transfer.is_load && bit(w, 24)) return to.vector_transfer(w);
  if (transfer.bytes == 8) return to.out.go(Flow::kStop, 0);
  if (transfer.reg == kR15 && transfer.bytes != 4) return;  // Prefetches.
  if (bit(w, 23) || transfer.base == kR15) {
    transfer.offset = Operand::of(bits(w, 11, 0));
    transfer.adds = bit(w, 23);
  } else if (bit(w, 11)) {
    transfer.offset = Operand::of(bits(w, 7, 0));
    transfer.offsets_first = bit(w, 10);
    transfer.adds = bit(w, 9);
    transfer.writes_back = bit(w, 8);
  } else {
    transfer.offset = {register_at(w, 0), static_cast<uint8_t>(bits(w, 5, 4))};
  }
  to.transfer(transfer);
}

void decode_wide(Builder& to, uint32_t w) {
  if (bits(w, 28, 27) == 2) {
    if (bit(w, 15)) return decode_wide_branch(to, w);
    return bit(w, 25) ? decode_plain_immediate(to, w) : decode_arithmetic(to, w, true);
  }
  if (bit(w, 26)) return to.coprocessor(w);
  if (bit(w, 28)) {
    if (!bit(w, 25)) return decode_wide_transfer(to, w);
    if (bits(w, 24, 23) == 3) to.clobber(register_at(w, 12));  // Long multiplies.
    return to.clobber(register_at(w, 8));
  }
  if (bit(w, 25)) return decode_arithmetic(to, w, false);
  if (bit(w, 22)) return decode_pair_or_exclusive(to, w);
  if (bit(w, 24) == bit(w, 23)) return to.out.go(Flow::kStop, 0);  // For the kernel alone.
  to.transfer_list(bit(w, 20), bits(w, 15, 0), register_at(w, 16), bit(w, 24), bit(w, 23),
                   bit(w, 21));
}

}  // namespace
}  // namespace arm

Instruction decode_thumb(Bytes code, uint64_t address) {
  const uint32_t first = read_integer(code, 2);
  const uint8_t bytes = arm::starts_wide(first) ? 4 : 2;
  if (first == 0 || code.size() < bytes) return {.bytes = 2, .flow = Flow::kStop};
  if (read_integer(code, 4) == arm::kLldFiller) return {.bytes = 4, .flow = Flow::kStop};
  // nop, and mov r8, r8.
  if (first == 0xbf00 || first == 0x46c0) return {.bytes = 2, .flow = Flow::kPadding};
  arm::Builder to(code, address, address + 4, bytes);
  if (bytes == 2) {
    arm::decode_narrow(to, first, code);
  } else {
    arm::decode_wide(to, first << 16 | read_integer(code.subspan(2), 2));
  }
  return to.out;
}

}  // namespace flame::host::unwind
