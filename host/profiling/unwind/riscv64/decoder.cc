// RV64GC, vectors of versions 1.0 and 0.7.1, and T-HEAD's XThead extensions.
#include "host/profiling/unwind/architecture.h"
#include "host/profiling/unwind/vector_length.h"

namespace flame::host::unwind {
namespace {

using Op = Effect::Op;

constexpr arch::Register kRa = 1;
constexpr arch::Register kSp = 2;
constexpr arch::Register kT0 = 5;  // The alternate link register.
constexpr arch::Register kT1 = 6;
constexpr arch::Register kT3 = 28;
constexpr uint32_t kOpcodeJalr = 0x67;
constexpr uint32_t kNop = 0x13;
constexpr uint32_t kEcall = 0x73;
constexpr uint32_t kCsrVlenb = 0xc22;

arch::Register register_at(uint32_t word, int low) {
  const uint32_t number = bits(word, low + 4, low);
  return number == 0 ? kZero : number;
}

// The fields of a 32-bit instruction.
struct Fields {
  explicit Fields(uint32_t from)
      : word(from),
        rd(register_at(from, 7)),
        rs1(register_at(from, 15)),
        rs2(register_at(from, 20)),
        funct3(bits(from, 14, 12)),
        funct7(bits(from, 31, 25)) {}

  int64_t i_immediate() const { return sign_extend(word >> 20, 12); }
  int64_t s_immediate() const { return sign_extend(funct7 << 5 | bits(word, 11, 7), 12); }
  int64_t u_immediate() const { return sign_extend(word & 0xfffff000, 32); }
  int64_t b_immediate() const {
    return sign_extend(bits(word, 31, 31) << 12 | bits(word, 7, 7) << 11 | bits(word, 30, 25) << 5 |
                           bits(word, 11, 8) << 1,
                       13);
  }
  int64_t j_immediate() const {
    return sign_extend(bits(word, 31, 31) << 20 | bits(word, 19, 12) << 12 |
                           bits(word, 20, 20) << 11 | bits(word, 30, 21) << 1,
                       21);
  }

  uint32_t word;
  arch::Register rd, rs1, rs2;
  uint32_t funct3, funct7;
};

void jump_and_link(Instruction& out, arch::Register link, uint64_t address, uint64_t target) {
  if (link == kZero) return out.go(Flow::kJump, target);
  if (link == kRa) return out.go(Flow::kCall, target);
  out.assign(link, address + out.bytes);
  out.go(Flow::kHelperCall, target);
}

void jump_through(Instruction& out, arch::Register link, arch::Register target) {
  if (link == kT1 && target == kT3) {  // A PLT stub's tail call, through some slot of the GOT.
    out.load(kT3, kZero, 0);
    return out.go_through(Flow::kIndirectJump, kT3);
  }
  if (link != kZero) return out.go_through(Flow::kIndirectCall, target);
  out.go_through(target == kRa || target == kT0 ? Flow::kReturn : Flow::kIndirectJump, target);
}

// An auipc and the jalr that uses it are taken as one far call or jump.
void decode_auipc(Instruction& out, const Fields& f, Bytes code, uint64_t address) {
  const uint64_t upper = address + f.u_immediate();
  const Fields next(read_integer(code.subspan(4), 4));
  if (code.size() < 8 || bits(next.word, 6, 0) != kOpcodeJalr || next.rs1 != f.rd) {
    return out.assign(f.rd, upper);
  }
  out.bytes = 8;
  jump_and_link(out, next.rd, address, upper + next.i_immediate());
}

void shift_left(Instruction& out, arch::Register rd, arch::Register source, uint8_t amount) {
  out.emit({.op = Op::kAdd, .reg = rd, .index = source, .shift = amount});
}

void decode_register_arithmetic(Instruction& out, const Fields& f) {
  if (f.funct7 == 0 && f.funct3 == 0) return out.emit({Op::kAdd, f.rd, f.rs1, f.rs2});
  if (f.funct7 == 0x20 && f.funct3 == 0) return out.emit({Op::kSubtract, f.rd, f.rs1, f.rs2});
  if (f.funct7 == 1 && f.funct3 == 0) return out.emit({Op::kMultiply, f.rd, f.rs1, f.rs2});
  if (f.funct7 == 0x10 && f.funct3 % 2 == 0) {  // sh1add to sh3add
    return out.emit({Op::kAdd, f.rd, f.rs2, f.rs1, static_cast<uint8_t>(f.funct3 / 2)});
  }
  out.clobber(f.rd);
}

void decode_thead_memory(Instruction& out, const Fields& f) {
  const bool is_load = f.funct3 == 4;
  const uint32_t kind = bits(f.word, 31, 27);
  const uint8_t scale = bits(f.word, 26, 25);
  const auto transfer = [&](arch::Register reg, int64_t offset) {
    is_load ? out.load(reg, f.rs1, offset) : out.store(reg, f.rs1, offset);
  };
  if (kind == 0x1f) {  // th.ldd, th.sdd
    transfer(f.rd, scale * 16);
    transfer(f.rs2, scale * 16 + 8);
  } else if (kind >= 0x1c && kind % 2 == 0 && is_load) {  // th.lwd, th.lwud
    out.clobber(f.rd);
    out.clobber(f.rs2);
  } else if (kind % 2 == 1) {  // The base moves before (th.ldib) or after (th.ldia).
    const int64_t step = sign_extend(bits(f.word, 24, 20), 5) * (1 << scale);
    if (kind >> 2 == 3) {
      transfer(f.rd, (kind & 2) != 0 ? 0 : step);
    } else if (is_load) {
      out.clobber(f.rd);
    }
    out.add(f.rs1, f.rs1, step);
  } else if (is_load) {  // th.lrw and its kin
    out.emit({Op::kLoad, f.rd, f.rs1, f.rs2, scale, static_cast<uint8_t>(1 << bits(kind, 3, 2)),
              kind < 0x10});
  }
}

void decode_thead(Instruction& out, const Fields& f) {
  if (f.funct3 == 4 || f.funct3 == 5) return decode_thead_memory(out, f);
  if (f.funct3 == 1 && f.funct7 < 4) {  // th.addsl
    return out.emit({Op::kAdd, f.rd, f.rs1, f.rs2, static_cast<uint8_t>(f.funct7)});
  }
  if (f.funct3 < 4) out.clobber(f.rd);  // The rest move floating-point registers.
}

void decode_system(Instruction& out, const Fields& f) {
  if (f.word == kEcall) {
    out.flow = Flow::kSystemCall;
  } else if (f.funct3 == 0) {
    out.flow = Flow::kStop;
  } else if (f.word >> 20 == kCsrVlenb) {
    out.assign(f.rd, kVectorBytes);
  } else {
    out.clobber(f.rd);
  }
}

bool writes_integer_from_float(const Fields& f) {
  const uint32_t operation = f.funct7 >> 2;
  return operation == 0x14 || operation == 0x18 || operation == 0x1c;  // Compare, convert, move.
}

// A binary does not always say which version it has, but the encodings tell.
bool writes_integer_from_vector(const Fields& f) {
  if (f.funct3 != 2) return f.funct3 == 7;  // vsetvl
  switch (f.funct7 >> 1) {
    case 0x0c:  // vext.x.v of 0.7.1, or vclmul.vv, which often writes v1 or v2.
      return f.rd != kRa && f.rd != kSp;
    case 0x10:  // vmv.x.s, vcpop and vfirst of 1.0
    case 0x15:  // vmfirst of 0.7.1
      return true;
    case 0x14:  // vmpopc of 0.7.1. With another number in that field, it is vid and its kin.
      return f.rs1 == kZero;
    default:
      return false;
  }
}

void decode_full(Instruction& out, Bytes code, uint64_t address) {
  const Fields f(read_integer(code, 4));
  if (f.word == kNop) return out.go(Flow::kPadding, 0);
  switch (bits(f.word, 6, 0)) {
    case 0x03:
      return out.load(f.rd, f.rs1, f.i_immediate(), 1 << (f.funct3 & 3), f.funct3 < 4);
    case 0x0b:
      return decode_thead(out, f);
    case 0x13:
      if (f.funct3 == 1 && f.funct7 < 2) return shift_left(out, f.rd, f.rs1, bits(f.word, 25, 20));
      [[fallthrough]];
    case 0x1b:  // addiw builds the same small constants as addi.
      return f.funct3 == 0 ? out.add(f.rd, f.rs1, f.i_immediate()) : out.clobber(f.rd);
    case 0x17:
      return decode_auipc(out, f, code, address);
    case 0x23:
      if (f.funct3 == 3) out.store(f.rs2, f.rs1, f.s_immediate());
      return;
    case 0x2f:  // The wider atomics are those of vector 0.7.1.
      return out.clobber(f.funct3 <= 4 ? f.rd : kZero);
    case 0x33:
      return decode_register_arithmetic(out, f);
    case 0x37:
      return out.assign(f.rd, f.u_immediate());
    case 0x53:
      return out.clobber(writes_integer_from_float(f) ? f.rd : kZero);
    case 0x57:
      return out.clobber(writes_integer_from_vector(f) ? f.rd : kZero);
    case 0x63:
      if (f.funct3 >= 6) out.emit({.op = Op::kRangeCheck, .base = f.rs1});  // bltu, bgeu
      return out.go(Flow::kBranch, address + f.b_immediate());
    case kOpcodeJalr:
      return jump_through(out, f.rd, f.rs1);
    case 0x6f:
      return jump_and_link(out, f.rd, address, address + f.j_immediate());
    case 0x73:
      return decode_system(out, f);
    case 0x07:
    case 0x0f:
    case 0x27:
    case 0x43:
    case 0x47:
    case 0x4b:
    case 0x4f:
    case 0x77:
      return;  // Fences, floating point and vector cryptography.
    default:   // Word arithmetic and other vendors' opcodes.
      return out.clobber(f.rd);
  }
}

arch::Register short_register_at(uint32_t word, int low) {
  return 8 + bits(word, low + 2, low);
}

int64_t short_immediate(uint32_t w) {
  return sign_extend(bits(w, 12, 12) << 5 | bits(w, 6, 2), 6);
}

void decode_quadrant0(Instruction& out, uint32_t w) {
  const arch::Register data = short_register_at(w, 2);
  const arch::Register base = short_register_at(w, 7);
  const uint32_t doubleword_offset = bits(w, 12, 10) << 3 | bits(w, 6, 5) << 6;
  switch (bits(w, 15, 13)) {
    case 0:
      if (w == 0) return out.go(Flow::kStop, 0);
      return out.add(
          data, kSp,
          bits(w, 12, 11) << 4 | bits(w, 10, 7) << 6 | bits(w, 6, 6) << 2 | bits(w, 5, 5) << 3);
    case 2:
      return out.load(data, base, bits(w, 12, 10) << 3 | bits(w, 6, 6) << 2 | bits(w, 5, 5) << 6, 4,
                      true);
    case 3:
      return out.load(data, base, doubleword_offset);
    case 4:
      return out.clobber(bits(w, 11, 11) == 0 ? data : kZero);  // Zcb loads and stores
    case 7:
      return out.store(data, base, doubleword_offset);
    default:
      return;
  }
}

void decode_quadrant1(Instruction& out, uint32_t w, uint64_t address) {
  const arch::Register rd = register_at(w, 7);
  switch (bits(w, 15, 13)) {
    case 0:
    case 1:
      return rd == kZero ? out.go(Flow::kPadding, 0) : out.add(rd, rd, short_immediate(w));
    case 2:
      return out.assign(rd, short_immediate(w));
    case 3:
      if (rd != kSp) return out.assign(rd, short_immediate(w) * 4096);
      return out.add(kSp, kSp,
                     sign_extend(bits(w, 12, 12) << 9 | bits(w, 6, 6) << 4 | bits(w, 5, 5) << 6 |
                                     bits(w, 4, 3) << 7 | bits(w, 2, 2) << 5,
                                 10));
    case 4: {
      const arch::Register reg = short_register_at(w, 7);
      if ((w & 0x1c60) != 0x0c00) return out.clobber(reg);
      return out.emit({Op::kSubtract, reg, reg, short_register_at(w, 2)});
    }
    case 5:
      return out.go(
          Flow::kJump,
          address + sign_extend(bits(w, 12, 12) << 11 | bits(w, 11, 11) << 4 | bits(w, 10, 9) << 8 |
                                    bits(w, 8, 8) << 10 | bits(w, 7, 7) << 6 | bits(w, 6, 6) << 7 |
                                    bits(w, 5, 3) << 1 | bits(w, 2, 2) << 5,
                                12));
    default:
      return out.go(
          Flow::kBranch,
          address + sign_extend(bits(w, 12, 12) << 8 | bits(w, 11, 10) << 3 | bits(w, 6, 5) << 6 |
                                    bits(w, 4, 3) << 1 | bits(w, 2, 2) << 5,
                                9));
  }
}

void decode_quadrant2(Instruction& out, uint32_t w) {
  const arch::Register rd = register_at(w, 7);
  const arch::Register rs2 = register_at(w, 2);
  const uint32_t bit12 = bits(w, 12, 12);
  switch (bits(w, 15, 13)) {
    case 0:
      return shift_left(out, rd, rd, bit12 << 5 | bits(w, 6, 2));
    case 2:
      return out.clobber(rd);
    case 3:
      return out.load(rd, kSp, bit12 << 5 | bits(w, 6, 5) << 3 | bits(w, 4, 2) << 6);
    case 4:
      if (rs2 != kZero) return bit12 != 0 ? out.emit({Op::kAdd, rd, rd, rs2}) : out.add(rd, rs2, 0);
      if (rd == kZero) return out.go(Flow::kStop, 0);
      return jump_through(out, bit12 != 0 ? kRa : kZero, rd);
    case 7:
      return out.store(rs2, kSp, bits(w, 12, 10) << 3 | bits(w, 9, 7) << 6);
    default:
      return;
  }
}

}  // namespace

Instruction decode_riscv64(Bytes code, uint64_t address) {
  const uint32_t half = read_integer(code, 2);
  const uint32_t quadrant = half & 3;
  Instruction out;
  out.bytes = quadrant == 3 ? 4 : 2;
  if (code.size() < out.bytes) {
    out.flow = Flow::kStop;
  } else if (quadrant == 0) {
    decode_quadrant0(out, half);
  } else if (quadrant == 1) {
    decode_quadrant1(out, half, address);
  } else if (quadrant == 2) {
    decode_quadrant2(out, half);
  } else {
    decode_full(out, code, address);
  }
  return out;
}

}  // namespace flame::host::unwind
