// Only the instructions of prologues, epilogues, calls and PLT stubs. Any other ends a path.
#include "host/profiling/unwind/architecture.h"

namespace flame::host::unwind {
namespace {

using arch::x86_64::kRbp, arch::x86_64::kRip, arch::x86_64::kRsp;

constexpr arch::Register kDwarfNumber[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
constexpr uint32_t kEndbr64 = 0xfa1e0ff3;

class Decoder {
 public:
  Decoder(Bytes code, uint64_t address) : code_(code), address_(address) {}

  Instruction run() {
    if (read_integer(code_, 4) == kEndbr64) {
      length_ = 4;
    } else {
      uint8_t opcode = take(1);
      if (opcode == 0xf2 || opcode == 0xf3 || opcode == 0x3e)
        opcode = take(1);  // bnd, rep, notrack
      if ((opcode & 0xf0) == 0x40) {
        rex_ = opcode;
        opcode = take(1);
      }
      decode(opcode);
    }
    if (length_ > code_.size()) out_.flow = Flow::kStop;
    out_.bytes = length_;
    return out_;
  }

 private:
  int64_t take(int size) {
    const uint64_t value = length_ < code_.size() ? read_integer(code_.subspan(length_), size) : 0;
    length_ += size;
    return sign_extend(value, size * 8);
  }
  arch::Register low_register(uint8_t byte) const {
    return kDwarfNumber[(byte & 7) | (rex_ & 1) << 3];
  }
  arch::Register middle_register(uint8_t byte) const {
    return kDwarfNumber[bits(byte, 5, 3) | (rex_ & 4) << 1];
  }
  bool is_wide() const { return (rex_ & 8) != 0; }

  void push(arch::Register reg) {
    out_.add(kRsp, kRsp, -8);
    out_.store(reg, kRsp, 0);
  }
  void pop(arch::Register reg) {
    out_.load(reg, kRsp, 0);
    out_.add(kRsp, kRsp, 8);
  }
  void leave_function() {
    pop(kRip);
    out_.go_through(Flow::kReturn, kRip);
  }
  void relative(Flow flow, int size) {
    const int64_t offset = take(size);
    out_.go(flow, address_ + length_ + offset);
  }

  void skip_operand(uint8_t modrm) {
    const uint32_t mode = modrm >> 6;
    if (mode == 3) return;
    const uint32_t base = (modrm & 7) == 4 ? take(1) & 7 : modrm & 7;
    if (mode == 1) take(1);
    if (mode == 2 || (mode == 0 && base == 5)) take(4);
  }

  void decode_indirect() {
    const uint8_t modrm = take(1);
    skip_operand(modrm);
    if (modrm == 0x25) return leave_function();  // jmp *slot(%rip) is a tail call.
    out_.flow = bits(modrm, 5, 3) == 2 ? Flow::kIndirectCall : Flow::kStop;
  }

  void decode_add_immediate(int size) {
    const uint8_t modrm = take(1);
    const int64_t amount = take(size);
    const arch::Register reg = low_register(modrm);
    if (is_wide() && modrm >> 3 == 0x18) return out_.add(reg, reg, amount);
    if (is_wide() && modrm >> 3 == 0x1d) return out_.add(reg, reg, -amount);
    out_.flow = Flow::kStop;
  }

  void decode_between_registers(bool is_move) {
    const uint8_t modrm = take(1);
    if (modrm >> 6 != 3) return out_.go(Flow::kStop, 0);
    if (is_move && is_wide()) return out_.add(low_register(modrm), middle_register(modrm), 0);
    out_.clobber(low_register(modrm));
  }

  void decode(uint8_t opcode) {
    if ((opcode & 0xf8) == 0x50) return push(low_register(opcode));
    if ((opcode & 0xf8) == 0x58) return pop(low_register(opcode));
    switch (opcode) {
      case 0x31:
        return decode_between_registers(false);
      case 0x81:
        return decode_add_immediate(4);
      case 0x83:
        return decode_add_immediate(1);
      case 0x89:
        return decode_between_registers(true);
      case 0x90:
        return out_.go(Flow::kPadding, 0);
      case 0xc3:
        return leave_function();
      case 0xc9:
        out_.add(kRsp, kRbp, 0);
        return pop(kRbp);
      case 0xe8:
        return relative(Flow::kCall, 4);
      case 0xe9:
        return relative(Flow::kJump, 4);
      case 0xeb:
        return relative(Flow::kJump, 1);
      case 0xff:
        return decode_indirect();
      default:
        return out_.go(Flow::kStop, 0);
    }
  }

  Bytes code_;
  uint64_t address_;
  size_t length_ = 0;
  uint8_t rex_ = 0;
  Instruction out_;
};

}  // namespace

Instruction decode_x86_64(Bytes code, uint64_t address) {
  return Decoder(code, address).run();
}

}  // namespace flame::host::unwind
