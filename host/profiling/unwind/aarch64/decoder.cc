// A64. Signing and authenticating a return address count as leaving it unchanged.
#include "host/profiling/unwind/architecture.h"
#include "host/profiling/unwind/vector_length.h"

namespace flame::host::unwind {
namespace {

using Op = Effect::Op;

constexpr uint32_t kNop = 0xd503201f;
constexpr arch::Register kLink = 30;

// Number 31 is the stack pointer in some operands and zero in others.
arch::Register register_or_sp(uint32_t w, int low) {
  return bits(w, low + 4, low);
}
arch::Register register_or_zero(uint32_t w, int low) {
  const arch::Register number = register_or_sp(w, low);
  return number == 31 ? kZero : number;
}
void decode_add_immediate(Instruction& out, uint32_t w) {
  const int64_t amount = int64_t{bits(w, 21, 10)} << (bit(w, 22) ? 12 : 0);
  const bool sets_flags = bit(w, 29);
  const arch::Register rd = sets_flags ? register_or_zero(w, 0) : register_or_sp(w, 0);
  if (rd == kZero) return out.emit({.op = Op::kRangeCheck, .immediate = amount});
  if (!bit(w, 31)) return out.clobber(rd);
  out.add(rd, register_or_sp(w, 5), bit(w, 30) ? -amount : amount);
}

void decode_move_wide(Instruction& out, uint32_t w) {
  const arch::Register rd = register_or_zero(w, 0);
  const uint8_t shift = bits(w, 22, 21) * 16;
  const uint64_t value = uint64_t{bits(w, 20, 5)} << shift;
  switch (bits(w, 30, 29)) {
    case 0:
      return out.assign(rd, bit(w, 31) ? ~value : ~value & 0xffffffff);
    case 2:
      return out.assign(rd, value);
    default:
      return out.emit(
          {.op = Op::kInsert16, .reg = rd, .shift = shift, .immediate = bits(w, 20, 5)});
  }
}

void decode_immediate(Instruction& out, uint32_t w, uint64_t address) {
  const arch::Register rd = register_or_zero(w, 0);
  switch (bits(w, 25, 23)) {
    case 0:
    case 1: {  // adr, adrp
      const int64_t offset = sign_extend(bits(w, 23, 5) << 2 | bits(w, 30, 29), 21);
      return out.assign(
          rd, bit(w, 31) ? (address & ~uint64_t{0xfff}) + offset * 4096 : address + offset);
    }
    case 2:
      return decode_add_immediate(out, w);
    case 4:
      return out.clobber(bits(w, 30, 29) == 3 ? rd : register_or_sp(w, 0));  // and, orr, eor
    case 5:
      return decode_move_wide(out, w);
    default:
      return out.clobber(rd);
  }
}

void decode_register_branch(Instruction& out, uint32_t w) {
  const arch::Register target = register_or_zero(w, 5);
  switch (bits(w, 23, 21)) {
    case 0:
      return out.go_through(Flow::kIndirectJump, target);
    case 1:
      return out.go_through(Flow::kIndirectCall, target);
    case 2:
      return out.go_through(Flow::kReturn,
                            bit(w, 11) ? kLink : target);  // retaa names no register.
    default:
      return out.go(Flow::kStop, 0);
  }
}

void decode_control(Instruction& out, uint32_t w, uint64_t address) {
  const auto relative = [&](int high, int low) {
    return address + sign_extend(bits(w, high, low), high - low + 1) * 4;
  };
  if (bits(w, 30, 26) == 0x05)
    return out.go(bit(w, 31) ? Flow::kCall : Flow::kJump, relative(25, 0));
  if (bits(w, 30, 25) == 0x1a || bits(w, 31, 24) == 0x54)
    return out.go(Flow::kBranch, relative(23, 5));
  if (bits(w, 30, 25) == 0x1b) return out.go(Flow::kBranch, relative(18, 5));
  if (bits(w, 31, 25) == 0x6b) return decode_register_branch(out, w);
  if (w == kNop) return out.go(Flow::kPadding, 0);
  if (bits(w, 31, 24) == 0xd5)
    return out.clobber(bit(w, 21) ? register_or_zero(w, 0) : kZero);  // mrs
  out.flow = (w & 0xffe0001f) == 0xd4000001 ? Flow::kSystemCall : Flow::kStop;
}

void decode_pair(Instruction& out, uint32_t w) {
  const bool is_vector = bit(w, 26);
  const bool is_load = bit(w, 22);
  const uint32_t kind = bits(w, 31, 30);
  const int size = is_vector ? 4 << kind : (kind == 2 ? 8 : 4);
  const int64_t step = sign_extend(bits(w, 21, 15), 7) * size;
  const int64_t offset = bits(w, 24, 23) == 1 ? 0 : step;
  const arch::Register base = register_or_sp(w, 5);
  const auto transfer = [&](arch::Register reg, int64_t at) {
    if (is_vector) return;
    if (is_load) return out.load(reg, base, at, size);
    if (size == 8) out.store(reg, base, at);
  };
  const arch::Register first = register_or_zero(w, 0);
  if (first != base) transfer(first, offset);
  transfer(register_or_zero(w, 10), offset + size);
  if (first == base) transfer(first, offset);
  if (bit(w, 23)) out.add(base, base, step);
}

void decode_single(Instruction& out, uint32_t w) {
  const uint32_t scale = bits(w, 31, 30);
  const uint32_t operation = bits(w, 23, 22);
  const bool is_prefetch = scale == 3 && operation == 2;
  const arch::Register data = bit(w, 26) || is_prefetch ? kZero : register_or_zero(w, 0);
  const arch::Register base = register_or_sp(w, 5);
  const uint8_t size = 1 << scale;
  const auto transfer = [&](int64_t offset) {
    if (operation != 0) return out.load(data, base, offset, size, operation >= 2);
    if (size == 8) out.store(data, base, offset);
  };
  if (bit(w, 24)) return transfer(bits(w, 21, 10) << scale);
  const uint32_t mode = bits(w, 11, 10);
  if (!bit(w, 21)) {
    const int64_t step = sign_extend(bits(w, 20, 12), 9);
    transfer(mode == 1 ? 0 : step);
    if (mode % 2 == 1) out.add(base, base, step);
  } else if (mode != 2) {  // Atomics.
    out.clobber(data);
  } else if (operation != 0) {
    out.emit({Op::kLoad, data, base, register_or_zero(w, 16),
              static_cast<uint8_t>(bit(w, 12) ? scale : 0), size, operation >= 2});
  }
}

void decode_memory(Instruction& out, uint32_t w) {
  const uint32_t group = bits(w, 29, 28);
  if (group == 3) return decode_single(out, w);
  if (group == 2) return decode_pair(out, w);
  if (bit(w, 26)) {  // Vector structures may move their base.
    if (group == 0 && bit(w, 23)) out.clobber(register_or_sp(w, 5));
    return;
  }
  // Literals and exclusives.
  out.clobber(register_or_zero(w, group == 1 || bit(w, 22) ? 0 : 16));
}

void decode_register_arithmetic(Instruction& out, uint32_t w) {
  const Op op = bit(w, 30) ? Op::kSubtract : Op::kAdd;
  const arch::Register rd = register_or_zero(w, 0);
  const arch::Register rm = register_or_zero(w, 16);
  if ((w & 0xffe0ffe0) == 0xaa0003e0) return out.add(rd, rm, 0);  // mov
  if ((w & 0xbfe00000) == 0x8b200000) {                           // add and sub, extended
    return out.emit({op, register_or_sp(w, 0), register_or_sp(w, 5), rm,
                     static_cast<uint8_t>(bits(w, 12, 10)), 8, bit(w, 15)});
  }
  if ((w & 0xbfe00000) == 0x8b000000) {  // add and sub, shifted left
    return out.emit({op, rd, register_or_zero(w, 5), rm, static_cast<uint8_t>(bits(w, 15, 10))});
  }
  if ((w & 0xffe0fc00) == 0x9b007c00)
    return out.emit({Op::kMultiply, rd, register_or_zero(w, 5), rm});
  if (bits(w, 28, 21) != 0xd2) out.clobber(rd);  // ccmp has flags in that field.
}

void decode_vector(Instruction& out, uint32_t w) {
  const uint32_t conversion = bits(w, 18, 16);
  const bool converts_to_integer =
      (w & 0x7f20fc00) == 0x1e200000 && conversion != 2 && conversion != 3 && conversion != 7;
  const bool moves_lane_to_integer = (w & 0xbfe0ec00) == 0x0e002c00;
  if (converts_to_integer || moves_lane_to_integer) out.clobber(register_or_zero(w, 0));
}

// The SVE instructions that write an integer register.
void decode_sve(Instruction& out, uint32_t w) {
  const arch::Register rd = register_or_zero(w, 0);
  const int64_t count = sign_extend(bits(w, 10, 5), 6);
  if ((w & 0xffa0f800) == 0x04205000) {  // addvl, addpl
    const int64_t unit = bit(w, 22) ? kVectorBytes / 8 : kVectorBytes;
    return out.add(register_or_sp(w, 0), register_or_sp(w, 16), count * unit);
  }
  if ((w & 0xfffff800) == 0x04bf5000) return out.assign(rd, count * kVectorBytes);  // rdvl
  if ((w & 0xff20fbe0) == 0x0420e3e0) {  // cntb, incb, decb and their kin, of all elements
    const int64_t amount = (kVectorBytes >> bits(w, 23, 22)) * (bits(w, 19, 16) + 1);
    return out.add(rd, bit(w, 20) ? rd : kZero, bit(w, 10) ? -amount : amount);
  }
  const bool counts_elements = (w & 0xff20e000) == 0x0420e000;
  const bool counts_predicate = (w & 0xff3fc000) == 0x25208000 || (w & 0xff38f800) == 0x25288800;
  const bool extracts = (w & 0xff2ee000) == 0x0520a000;  // lasta, clasta and their kin
  if (counts_elements || counts_predicate || extracts) out.clobber(rd);
}

}  // namespace

Instruction decode_aarch64(Bytes code, uint64_t address) {
  const uint32_t w = code.size() < 4 ? 0 : read_integer(code, 4);
  Instruction out;
  out.bytes = 4;
  if (bits(w, 31, 16) == 0) {
    out.flow = Flow::kStop;
  } else if (bits(w, 28, 26) == 4) {
    decode_immediate(out, w, address);
  } else if (bits(w, 28, 26) == 5) {
    decode_control(out, w, address);
  } else if (bit(w, 27) && !bit(w, 25)) {
    decode_memory(out, w);
  } else if (bits(w, 27, 25) == 5) {
    decode_register_arithmetic(out, w);
  } else if (bits(w, 27, 25) == 7) {
    decode_vector(out, w);
  } else if (bits(w, 28, 25) == 2) {
    decode_sve(out, w);
  }
  return out;
}

}  // namespace flame::host::unwind
