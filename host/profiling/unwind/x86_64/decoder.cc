#include "host/profiling/unwind/architecture.h"
#include "host/profiling/unwind/x86_64/encoding.h"

namespace flame::host::unwind {
namespace {

using arch::x86_64::kRax, arch::x86_64::kRbx, arch::x86_64::kRcx, arch::x86_64::kRdx;
using arch::x86_64::kRbp, arch::x86_64::kRip, arch::x86_64::kRsp;
using arch::x86_64::kRdi, arch::x86_64::kRsi;

// Holds an operand that is in memory or in the instruction. The number is that of xmm0.
constexpr arch::Register kOperand = 17;
// By the numbers of the encoding. The last two are X86Encoding's for no register.
constexpr arch::Register kDwarfNumber[] = {kRax, kRcx, kRdx, kRbx, kRsp, kRbp, kRsi, kRdi,  8,
                                           9,    10,   11,   12,   13,   14,   15,   kZero, kZero};

constexpr size_t kMaxGapBytes = 128;

// The operations that opcodes 0x00 to 0x3f and the groups 0x80 to 0x83 have in common.
enum class Arithmetic : uint8_t { kAdd = 0, kAnd = 4, kSubtract = 5, kXor = 6, kCompare = 7 };

class X86Decoder {
 public:
  X86Decoder(Bytes code, uint64_t address)
      : in_(read_x86_encoding(code)), code_(code), next_(address + in_.length) {}

  Instruction run() {
    if (const size_t zeros = gap_bytes(); zeros > 1)
      return {.bytes = static_cast<uint8_t>(zeros), .flow = Flow::kStop};
    if (!in_.is_valid) return {.bytes = 1, .flow = Flow::kStop};
    out_.bytes = in_.length;
    decode();
    // A gap of one byte can be told from an addition only by what it follows.
    const bool ends_code = out_.flow == Flow::kReturn || out_.flow == Flow::kJump ||
                           out_.flow == Flow::kIndirectJump || out_.flow == Flow::kStop;
    if (ends_code && byte_after(0) == 0 && byte_after(1) != 0) ++out_.bytes;
    return out_;
  }

 private:
  // mold fills the gaps between functions with zeros. A long gap is split, into no single byte.
  size_t gap_bytes() const {
    size_t zeros = 0;
    while (zeros < code_.size() && zeros < kMaxGapBytes && code_[zeros] == 0) ++zeros;
    return zeros == kMaxGapBytes ? zeros - 2 : zeros;
  }

  arch::Register reg() const { return kDwarfNumber[in_.reg]; }
  arch::Register rm() const { return in_.has_memory ? kZero : kDwarfNumber[in_.rm]; }
  // Without REX, the numbers of spl to dil mean ah to bh.
  arch::Register holder_of_byte(uint8_t number) const {
    return kDwarfNumber[in_.has_rex ? number : number & 3];
  }
  uint8_t byte_after(size_t offset) const {
    return in_.length + offset < code_.size() ? code_[in_.length + offset] : 0;
  }

  void stop() { out_.flow = Flow::kStop; }
  void go_relative(Flow flow) { out_.go(flow, next_ + in_.immediate); }
  void clobber(std::initializer_list<arch::Register> registers) {
    for (const arch::Register one : registers) {
      if (one != kZero) out_.clobber(one);
    }
  }
  void clobber_rm(bool is_byte) {
    if (!in_.has_memory) out_.clobber(is_byte ? holder_of_byte(in_.rm) : rm());
  }
  void check_range(int64_t limit) {
    out_.emit({.op = Effect::Op::kRangeCheck, .immediate = limit});
  }
  // A range check ends in jb, jae, jbe or ja. After any other branch, the limit was of something
  // else, and would have a table with no check be read past its end.
  void branch() {
    if ((in_.opcode & 0xa) != 2) out_.emit({.op = Effect::Op::kRangeCheck, .base = kRsp});
    go_relative(Flow::kBranch);
  }

  void push(arch::Register source) {
    if (in_.is_16_bit) return out_.add(kRsp, kRsp, -2);
    out_.store(source, kRsp, -8);
    out_.add(kRsp, kRsp, -8);
  }
  void pop(arch::Register target) {
    if (in_.is_16_bit) {
      out_.add(kRsp, kRsp, 2);
      return clobber({target});
    }
    out_.load(target, kRsp, 0);
    if (target != kRsp) out_.add(kRsp, kRsp, 8);
  }
  void push_unknown() {
    out_.clobber(kOperand);
    push(kOperand);
  }

  // An effect on the memory operand's address, leaving out any index.
  Effect at_address(Effect::Op op, arch::Register target) const {
    const uint64_t origin = in_.base == X86Encoding::kNextInstruction ? next_ : 0;
    return {.op = op,
            .reg = target,
            .base = kDwarfNumber[in_.base],
            .immediate = static_cast<int64_t>(origin + in_.displacement)};
  }
  bool has_index() const { return in_.index != X86Encoding::kNoRegister; }

  // Loads of 4 bytes matter only as the entries of jump tables, which are signed.
  void load(arch::Register target, uint8_t bytes) {
    if (in_.has_odd_address) return out_.clobber(target);
    Effect effect = at_address(Effect::Op::kLoad, target);
    effect.bytes = bytes;
    effect.is_signed = bytes == 4;
    if (has_index()) {
      if (effect.immediate != 0) {
        out_.add(kOperand, effect.base, effect.immediate);
        effect.base = kOperand;
        effect.immediate = 0;
      }
      effect.index = kDwarfNumber[in_.index];
      effect.shift = in_.scale;
    }
    out_.emit(effect);
  }
  // The register that holds the 8 bytes of the r/m operand.
  arch::Register fetch_rm() {
    if (!in_.has_memory) return rm();
    load(kOperand, 8);
    return kOperand;
  }

  void decode() {
    switch (in_.writes) {
      case X86Writes::kNothing:
        return;
      case X86Writes::kReg:
        return out_.clobber(reg());
      case X86Writes::kRegByte:
        return out_.clobber(holder_of_byte(in_.reg));
      case X86Writes::kRm:
        return clobber_rm(false);
      case X86Writes::kRmByte:
        return clobber_rm(true);
      case X86Writes::kBoth:
        return clobber({reg(), rm()});
      case X86Writes::kBothBytes:
        out_.clobber(holder_of_byte(in_.reg));
        return clobber_rm(true);
      case X86Writes::kRax:
        return out_.clobber(kRax);
      case X86Writes::kRdx:
        return out_.clobber(kRdx);
      case X86Writes::kRaxAndRdx:
        return clobber({kRax, kRdx});
      case X86Writes::kStringRegisters:
        return clobber({kRax, kRcx, kRsi, kRdi});
      case X86Writes::kSpecial:
        break;
    }
    if (in_.map == X86Encoding::kOneByte) return decode_one_byte();
    if (in_.map == X86Encoding::k0F || in_.map == X86Encoding::kHalfFloat) return decode_0f();
    if (in_.map == X86Encoding::k0F38) return decode_0f38();
    if (in_.map == X86Encoding::k0F3A) return out_.clobber(kRcx);  // pcmpestri and pcmpistri
    out_.clobber(kDwarfNumber[in_.vex_register]);                  // AMD's bit manipulations
  }

  void decode_one_byte() {
    switch (in_.opcode >> 3) {
      case 0x00 >> 3 ... 0x38 >> 3:
        return decode_arithmetic();
      case 0x50 >> 3:
        return push(rm());
      case 0x58 >> 3:
        return pop(rm());
      case 0x70 >> 3 ... 0x78 >> 3:
        return branch();
      case 0x90 >> 3:
        if (rm() != kRax) return clobber({kRax, rm()});  // xchg
        if (in_.repeat == 0) out_.flow = Flow::kPadding;
        return;
      case 0xb8 >> 3:
        return move_immediate();
      case 0xc0 >> 3 ... 0xf8 >> 3:
        return decode_control();
      default:
        return decode_move();
    }
  }

  void decode_move() {
    switch (in_.opcode) {
      case 0x63:  // movslq
        return in_.has_memory && has_index() ? load(reg(), 4) : out_.clobber(reg());
      case 0x68:
      case 0x6a:
        out_.assign(kOperand, in_.immediate);
        return push(kOperand);
      case 0x80:
        if (in_.extension() == 7) return check_range(in_.immediate & 0xff);
        return clobber_rm(true);
      case 0x81:
      case 0x83:
        return with_immediate(static_cast<Arithmetic>(in_.extension()), rm());
      case 0x89:
        if (!in_.is_64_bit) return clobber_rm(false);
        if (!in_.has_memory) return out_.add(rm(), reg(), 0);
        if (!has_index() && !in_.has_odd_address) out_.emit(at_address(Effect::Op::kStore, reg()));
        return;
      case 0x8b:
        if (in_.is_64_bit) return in_.has_memory ? load(reg(), 8) : out_.add(reg(), rm(), 0);
        return has_index() && !in_.is_16_bit ? load(reg(), 4) : out_.clobber(reg());
      case 0x8d:
        return load_address();
      case 0x8f:
        return in_.extension() == 0 ? pop(in_.has_memory ? kOperand : rm()) : stop();
      case 0x98:  // Unoptimized code extends a jump table's entry with cltq. The load has done so.
        if (!in_.is_64_bit) out_.clobber(kRax);
        return;
      case 0x9c:
        return push_unknown();
      case 0x9d:
        return pop(kOperand);
      default:  // 0xb0, with which musl loads the numbers of system calls.
        if (rm() != kRax) return out_.clobber(rm());
        return out_.emit({.op = Effect::Op::kInsert16,
                          .reg = kRax,
                          .bytes = 1,
                          .immediate = in_.immediate & 0xff});
    }
  }

  void decode_control() {
    switch (in_.opcode) {
      case 0xc2:
      case 0xc3:
        out_.load(kRip, kRsp, 0);
        out_.add(kRsp, kRsp, 8 + (in_.immediate & 0xffff));
        return out_.go_through(Flow::kReturn, kRip);
      case 0xc7:
        if (in_.extension() != 0) return out_.clobber(kRax);  // xbegin
        if (!in_.has_memory) move_immediate();
        return;
      case 0xc8:  // enter
        return clobber({kRsp, kRbp});
      case 0xc9:
        out_.add(kRsp, kRbp, 0);
        return pop(kRbp);
      case 0xdf:
        if (!in_.has_memory && in_.extension() == 4) out_.clobber(kRax);  // fnstsw
        return;
      case 0xe0 ... 0xe3:  // loop and jrcxz
        out_.clobber(kRcx);
        return go_relative(Flow::kBranch);
      case 0xe8:
        return go_relative(Flow::kCall);
      case 0xe9:
      case 0xeb:
        return go_relative(Flow::kJump);
      case 0xf6:
      case 0xf7:
        if (in_.extension() >= 4) return clobber({kRax, kRdx});  // mul and div
        if (in_.extension() >= 2) clobber_rm(in_.opcode == 0xf6);
        return;
      case 0xff:
        return decode_indirect();
      default:  // Traps and far returns.
        return stop();
    }
  }

  void decode_indirect() {
    switch (in_.extension()) {
      case 0:
      case 1:
        return clobber_rm(false);
      case 2:
        return out_.go_through(Flow::kIndirectCall, fetch_rm());
      case 4:
        if (enters_lazy_binder()) out_.add(kRsp, kRsp, 16);
        return out_.go_through(Flow::kIndirectJump, fetch_rm());
      case 6:
        return push(fetch_rm());
      default:
        return stop();
    }
  }

  // The jump in a PLT's header, whose target takes two words off the stack before it goes on. The
  // first entry follows, and pushes its number after a jump or an endbr64.
  bool enters_lazy_binder() const {
    const size_t to_entry = -next_ % 16;
    if (in_.base != X86Encoding::kNextInstruction || (next_ - in_.length) % 16 != 6 ||
        byte_after(0) != 0x0f)
      return false;
    return (byte_after(to_entry) == 0xff && byte_after(to_entry + 6) == 0x68) ||
           (byte_after(to_entry) == 0xf3 && byte_after(to_entry + 4) == 0x68);
  }

  void move_immediate() {
    if (in_.is_16_bit) return out_.clobber(rm());
    out_.assign(rm(), in_.is_64_bit ? in_.immediate : in_.immediate & 0xffffffff);
  }

  void load_address() {
    if (!in_.has_memory) return stop();
    if (!in_.is_64_bit || in_.has_odd_address) return out_.clobber(reg());
    Effect effect = at_address(Effect::Op::kAdd, reg());
    if (has_index()) {
      if (effect.immediate != 0) return out_.clobber(reg());
      effect.index = kDwarfNumber[in_.index];
      effect.shift = in_.scale;
    }
    out_.emit(effect);
  }

  void decode_arithmetic() {
    const auto operation = static_cast<Arithmetic>(in_.opcode >> 3);
    switch (in_.opcode & 7) {
      case 1:
        return between_registers(operation, rm(), reg());
      case 3:
        return between_registers(operation, reg(), rm());
      case 4:
        return check_range(in_.immediate & 0xff);
      default:
        return with_immediate(operation, kRax);
    }
  }

  // Either is kZero if it is in memory.
  void between_registers(Arithmetic operation, arch::Register target, arch::Register source) {
    if (operation == Arithmetic::kCompare) {
      // A loop that probes a large frame page by page goes on until rsp has reached r11.
      const bool loops = byte_after(0) == 0x75 && bit(byte_after(1), 7);
      if (loops && target == kRsp && source != kZero) out_.add(kRsp, source, 0);
      return;
    }
    if (target == kZero) return;
    if (operation == Arithmetic::kXor && target == source && !in_.is_16_bit)
      return out_.assign(target, 0);
    if (operation == Arithmetic::kXor || source == kZero || !in_.is_64_bit)
      return out_.clobber(target);
    out_.emit({.op = operation == Arithmetic::kAdd ? Effect::Op::kAdd : Effect::Op::kSubtract,
               .reg = target,
               .base = target,
               .index = source});
  }

  void with_immediate(Arithmetic operation, arch::Register target) {
    if (operation == Arithmetic::kCompare) return check_range(in_.immediate);
    if (target == kZero) return;
    // Unoptimized Clang compares by subtracting. A mask is no check: a table may be shorter.
    const bool precedes_ja =
        byte_after(0) == 0x77 || (byte_after(0) == 0x0f && byte_after(1) == 0x87);
    if (precedes_ja) check_range(in_.immediate);
    if (in_.is_64_bit && operation == Arithmetic::kAnd && target == kRsp)
      return out_.add(kRsp, kX86_64.realigned_sp, 0);
    if (in_.is_64_bit && operation == Arithmetic::kAdd)
      return out_.add(target, target, in_.immediate);
    if (in_.is_64_bit && operation == Arithmetic::kSubtract)
      return out_.add(target, target, -in_.immediate);
    out_.clobber(target);
  }

  void decode_0f() {
    switch (in_.opcode) {
      case 0x01:  // xgetbv, rdtscp, rdpkru and smsw among others
        if (!in_.has_memory) clobber({kRax, kRcx, kRdx, in_.extension() == 4 ? rm() : kZero});
        return;
      case 0x05:  // The result replaces the number in rax, but the flow needs that.
        out_.flow = Flow::kSystemCall;
        return clobber({kRcx, 11});
      case 0x1e:  // rdssp, or endbr64
        if (in_.repeat == 0xf3 && in_.extension() == 1) clobber_rm(false);
        return;
      case 0x1f:
        out_.flow = Flow::kPadding;
        return;
      case 0x2c:  // Conversions, of which the scalar ones give an integer.
      case 0x2d:
        if (in_.repeat != 0) out_.clobber(reg());
        return;
      case 0x78:
      case 0x79:
        if (in_.repeat != 0 && in_.has_vex) out_.clobber(reg());
        return;
      case 0x7e:  // movd and movq
        if (in_.repeat == 0) clobber_rm(false);
        return;
      case 0x80 ... 0x8f:
        return branch();
      case 0xa0:
      case 0xa8:
        return push_unknown();
      case 0xa1:
      case 0xa9:
        return pop(kOperand);
      case 0xa2:  // cpuid
        return clobber({kRax, kRbx, kRcx, kRdx});
      case 0xae:  // rdfsbase and rdgsbase
        if (in_.repeat == 0xf3 && in_.extension() < 2) clobber_rm(false);
        return;
      case 0xb0:  // cmpxchg
      case 0xb1:
        out_.clobber(kRax);
        return clobber_rm(in_.opcode == 0xb0);
      case 0xba:  // bts, btr and btc, but not bt
        if (in_.extension() != 4) clobber_rm(false);
        return;
      case 0xc7:  // cmpxchg16b, or rdrand
        return in_.has_memory ? clobber({kRax, kRdx}) : out_.clobber(rm());
      default:  // ud0, ud1 and ud2
        return stop();
    }
  }

  // movbe, crc32, adcx, cmpxadd, and the bit manipulations.
  void decode_0f38() {
    const arch::Register third = in_.has_vex ? kDwarfNumber[in_.vex_register] : kZero;
    if (in_.opcode == 0xf3) return clobber({third});                 // blsr, blsmsk and blsi
    if (in_.opcode == 0xf6) return clobber({reg(), third});          // mulx
    if (in_.opcode != 0xf1 || in_.repeat != 0) out_.clobber(reg());  // But for movbe to memory.
  }

  const X86Encoding in_;
  Bytes code_;
  uint64_t next_;
  Instruction out_;
};

}  // namespace

Instruction decode_x86_64(Bytes code, uint64_t address) {
  return X86Decoder(code, address).run();
}

}  // namespace flame::host::unwind
