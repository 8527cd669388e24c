// A32, the instruction set of four-byte instructions.
#include <bit>

#include "host/profiling/unwind/architecture.h"
#include "host/profiling/unwind/armv7/arm_operations.h"

namespace flame::host::unwind {
namespace arm {
namespace {

constexpr uint32_t kAlways = 14;
constexpr uint32_t kNoCondition = 15;
constexpr size_t kMaxConditionalBytes = 64;

// nop, and mov r0, r0.
bool is_padding(uint32_t w) {
  return w == 0xe320f000 || w == 0xe1a00000;
}

// Thumb's bx pc and a filler, with which a Thumb caller enters a PLT stub.
bool enters_from_thumb(uint32_t w) {
  return w == 0x46c04778 || w == 0xe7fd4778;
}

void decode_arithmetic(Builder& to, uint32_t w) {
  enum : uint8_t { kSub = 2, kAdd = 4, kTst = 8, kTeq, kCmp, kCmn, kMov = 13, kMvn = 15 };
  const uint32_t operation = bits(w, 24, 21);
  const arch::Register rd = register_at(w, 12);
  const bool is_immediate = bit(w, 25);
  const uint32_t number = std::rotr(bits(w, 7, 0), static_cast<int>(2 * bits(w, 11, 8)));
  if (operation == kCmp && is_immediate) return to.compare(number);
  if (operation >= kTst && operation <= kCmn) return;
  if (!is_immediate && bits(w, 6, 4) != 0) return to.compute(rd);
  const Operand operand = is_immediate
                              ? Operand::of(number)
                              : Operand{register_at(w, 0), static_cast<uint8_t>(bits(w, 11, 7))};
  if (operation == kAdd) return to.add(rd, register_at(w, 16), operand);
  if (operation == kSub) return to.subtract(rd, register_at(w, 16), operand);
  if (operation == kMov) return to.move(rd, operand);
  if (operation == kMvn && is_immediate) return to.move(rd, Operand::of(~number));
  to.compute(rd);
}

Transfer transfer_of(uint32_t w) {
  return {.is_load = bit(w, 20),
          .reg = register_at(w, 12),
          .base = register_at(w, 16),
          .adds = bit(w, 23),
          .offsets_first = bit(w, 24),
          .writes_back = !bit(w, 24) || bit(w, 21)};
}

void decode_word_or_byte(Builder& to, uint32_t w) {
  Transfer transfer = transfer_of(w);
  transfer.bytes = bit(w, 22) ? 1 : 4;
  transfer.offset = bit(w, 25) ? Operand{register_at(w, 0), static_cast<uint8_t>(bits(w, 11, 7))}
                               : Operand::of(bits(w, 11, 0));
  to.transfer(transfer);
}

void decode_half_or_pair(Builder& to, uint32_t w) {
  Transfer transfer = transfer_of(w);
  transfer.offset =
      bit(w, 22) ? Operand::of(bits(w, 11, 8) << 4 | bits(w, 3, 0)) : Operand{register_at(w, 0)};
  if (!transfer.is_load && bit(w, 6)) {
    transfer.is_load = !bit(w, 5);
    transfer.second = transfer.reg | 1;
  } else {
    transfer.bytes = bit(w, 5) ? 2 : 1;
  }
  to.transfer(transfer);
}

void decode_multiply_or_exclusive(Builder& to, uint32_t w) {
  const bool is_exclusive = bit(w, 24);
  if (!is_exclusive) to.clobber(register_at(w, 16));
  if (is_exclusive || bit(w, 23) || bit(w, 22)) to.clobber(register_at(w, 12));
  if (bits(w, 24, 20) == 0x1b) to.clobber(register_at(w, 12) | 1);  // ldrexd
}

// What has the place of a comparison that sets no flags.
void decode_special(Builder& to, uint32_t w) {
  const arch::Register rd = register_at(w, 12);
  const uint32_t half = bits(w, 19, 16) << 12 | bits(w, 11, 0);
  if (bits(w, 27, 20) == 0x30) return to.move(rd, Operand::of(half));
  if (bits(w, 27, 20) == 0x34) return to.move_top(rd, half);
  if (bit(w, 25)) return;  // Hints.
  if (bits(w, 27, 4) == 0x12fff1) return to.jump_to(register_at(w, 0));
  if (bits(w, 27, 4) == 0x12fff3) return to.out.go_through(Flow::kIndirectCall, register_at(w, 0));
  if (bits(w, 7, 4) == 7) return to.out.go(Flow::kStop, 0);  // bkpt
  if (bit(w, 7)) to.clobber(register_at(w, 16));             // Halfword multiplies.
  if (!bit(w, 7) || bits(w, 22, 21) == 2) to.clobber(rd);
}

void decode_media(Builder& to, uint32_t w) {
  if (bits(w, 24, 20) == 0x1f && bits(w, 7, 5) == 7) return to.out.go(Flow::kStop, 0);  // udf
  const bool multiplies = bits(w, 24, 23) == 2 || bits(w, 24, 20) == 0x18;
  if (multiplies) to.clobber(register_at(w, 16));
  if (!multiplies || bits(w, 24, 20) == 0x14) to.clobber(register_at(w, 12));
}

uint64_t branch_target(const Builder& to, uint32_t w) {
  return to.pc() + sign_extend(bits(w, 23, 0), 24) * 4;
}

void decode_unconditional(Builder& to, uint32_t w) {
  if (bits(w, 27, 25) == 5)
    return to.out.go(Flow::kCall, branch_target(to, w) + bits(w, 24, 24) * 2);
  if (bits(w, 27, 24) == 4 && !bit(w, 20)) to.vector_transfer(w);
}

void decode_conditional(Builder& to, uint32_t w) {
  const bool is_special = bits(w, 24, 23) == 2 && !bit(w, 20);
  switch (bits(w, 27, 25)) {
    case 0:
      if (bits(w, 7, 4) == 9) return decode_multiply_or_exclusive(to, w);
      if (bit(w, 7) && bit(w, 4)) return decode_half_or_pair(to, w);
      [[fallthrough]];
    case 1:
      return is_special ? decode_special(to, w) : decode_arithmetic(to, w);
    case 2:
      return decode_word_or_byte(to, w);
    case 3:
      return bit(w, 4) ? decode_media(to, w) : decode_word_or_byte(to, w);
    case 4:
      return to.transfer_list(bit(w, 20), bits(w, 15, 0), register_at(w, 16), bit(w, 24),
                              bit(w, 23), bit(w, 21));
    case 5:
      return to.out.go(bit(w, 24) ? Flow::kCall : Flow::kJump, branch_target(to, w));
    default:
      return bits(w, 27, 24) == 15 ? to.out.go(Flow::kSystemCall, 0) : to.coprocessor(w);
  }
}

// As in "addeq sp, sp, #8; popeq {r4, pc}", which runs whole or not at all.
uint8_t bytes_under_condition(Bytes code, uint32_t condition) {
  size_t bytes = 4;
  while (bytes < kMaxConditionalBytes && bytes + 4 <= code.size() &&
         code[bytes + 3] >> 4 == condition) {
    bytes += 4;
  }
  return bytes;
}

}  // namespace
}  // namespace arm

Instruction decode_arm(Bytes code, uint64_t address) {
  if (address % 4 != 0) return {.bytes = 2, .flow = Flow::kStop};
  const uint32_t w = code.size() < 4 ? 0 : read_integer(code, 4);
  if (w == 0 || w == arm::kLldFiller) return {.bytes = 4, .flow = Flow::kStop};
  if (arm::is_padding(w)) return {.bytes = 4, .flow = Flow::kPadding};
  if (arm::enters_from_thumb(w)) return {.bytes = 4};
  arm::Builder to(code, address, address + 8, 4);
  const uint32_t condition = bits(w, 31, 28);
  if (condition == arm::kNoCondition) {
    arm::decode_unconditional(to, w);
  } else {
    arm::decode_conditional(to, w);
  }
  if (condition < arm::kAlways) to.out.may_skip_bytes = arm::bytes_under_condition(code, condition);
  return to.out;
}

}  // namespace flame::host::unwind
