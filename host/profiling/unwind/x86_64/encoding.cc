#include "host/profiling/unwind/x86_64/encoding.h"

#include <algorithm>
#include <string_view>

namespace flame::host::unwind {
namespace {

// Two letters and a space for each opcode, as in appendix A of volume 2 of Intel's manual. The
// second letter is an X86Writes. The first says what follows the opcode:
//   .  nothing       b  a byte          z  2 or 4 bytes, by the operand size
//   /  ModRM         B  ModRM, then b   Z  ModRM, then z
//   w  2 bytes       e  3 bytes         v  2, 4 or 8 bytes, by the operand size
//   l  4 bytes       L  ModRM, then l   o  an absolute address
//   p  It is a prefix.                  !  It is invalid, or only for a kernel.
constexpr std::string_view kOneByteOpcodes =
    // 0  1  2  3  4  5  6  7  8  9  a  b  c  d  e  f
    "/M /* /R /* ba z* !- !- /M /m /R /r ba za !- !- "   // 0
    "/M /m /R /r ba za !- !- /M /m /R /r ba za !- !- "   // 1
    "/M /m /R /r ba z* p- !- /M /* /R /* ba z* p- !- "   // 2
    "/M /* /R /* ba za p- !- /- /* /- /* b* z* p- !- "   // 3
    "p- p- p- p- p- p- p- p- p- p- p- p- p- p- p- p- "   // 4
    ".* .* .* .* .* .* .* .* .* .* .* .* .* .* .* .* "   // 5
    "!- !- !- /* p- p- p- p- z* Zr b* Br .s .s .s .s "   // 6
    "b* b* b* b* b* b* b* b* b* b* b* b* b* b* b* b* "   // 7
    "B* Z* !- B* /- /- /X /x /M /* /R /* /m /* /- /* "   // 8
    ".* .* .* .* .* .* .* .* .* .d !- .- .* .* .- .a "   // 9
    "oa oa o- o- .s .s .s .s b- z- .s .s .s .s .s .s "   // a
    "b* bM bM bM bM bM bM bM v* v* v* v* v* v* v* v* "   // b
    "BM Bm w* .* !- !- BM Z* e* .* w* .* .* ba !- .* "   // c
    "/M /m /M /m !- !- !- .a /- /- /- /- /- /- /- /* "   // d
    "b* b* b* b* ba ba b- b- l* l* !- b* .a .a .- .- "   // e
    "p- .* p- p- .* .- /* /* .- .- .- .- .- .- /M /* ";  // f

constexpr std::string_view k0FOpcodes =
    // 0  1  2  3  4  5  6  7  8  9  a  b  c  d  e  f
    "/m /* /r /r !- .* !- !- !- !- !- .* !- /- .- B- "   // 0
    "/- /- /- /- /- /- /- /- /- /- /- /- /- /- /* /* "   // 1
    "!- !- !- !- !- !- !- !- /- /- /- /- /* /* /- /- "   // 2
    ".- .D .D .D !- !- !- !- !- !- !- !- !- !- !- !- "   // 3
    "/r /r /r /r /r /r /r /r /r /r /r /r /r /r /r /r "   // 4
    "/r /- /- /- /- /- /- /- /- /- /- /- /- /- /- /- "   // 5
    "/- /- /- /- /- /- /- /- /- /- /- /- /- /- /- /- "   // 6
    "B- B- B- B- /- /- /- .- /* /* /- /- /- /- /* /- "   // 7
    "l* l* l* l* l* l* l* l* l* l* l* l* l* l* l* l* "   // 8
    "/M /M /M /M /M /M /M /M /M /M /M /M /M /M /M /M "   // 9
    ".* .* .* /- Bm /m /s /s .* .* !- /m Bm /m /* /r "   // a
    "/* /* /r /m /r /r /r /r /r /* B* /m /r /r /r /r "   // b
    "/X /x B- /- B- Br B- /* .m .m .m .m .m .m .m .m "   // c
    "/- /- /- /- /- /- /- /r /- /- /- /- /- /- /- /- "   // d
    "/- /- /- /- /- /- /- /- /- /- /- /- /- /- /- /- "   // e
    "/- /- /- /- /- /- /- /- /- /- /- /- /- /- /- /* ";  // f

static_assert(kOneByteOpcodes.size() == 3 * 256 && k0FOpcodes.size() == 3 * 256);

class EncodingReader {
 public:
  explicit EncodingReader(Bytes code)
      : code_(code.first(std::min(code.size(), kMaxX86InstructionBytes))) {}

  X86Encoding run() {
    read_opcode(read_prefixes());
    const char* form = look_up();
    out_.writes = static_cast<X86Writes>(form[1]);
    out_.rm = (out_.opcode & 7) | (rex_ & 1) << 3;
    read_operands(form[0]);
    if (form[0] == '!' || length_ > code_.size()) return {.length = 1};
    out_.is_valid = true;
    out_.length = length_;
    return out_;
  }

 private:
  uint8_t peek() const { return length_ < code_.size() ? code_[length_] : 0; }
  uint8_t next() {
    const uint8_t byte = peek();
    ++length_;
    return byte;
  }
  int64_t take(int size) {
    const uint64_t value = length_ < code_.size() ? read_integer(code_.subspan(length_), size) : 0;
    length_ += size;
    return sign_extend(value, size * 8);
  }

  // Returns the byte after them.
  uint8_t read_prefixes() {
    uint8_t byte = next();
    for (; kOneByteOpcodes[3 * byte] == 'p'; byte = next()) {
      out_.has_rex = byte >> 4 == 4;  // It counts only as the last.
      rex_ = out_.has_rex ? byte : 0;
      if (byte == 0xf2 || byte == 0xf3) out_.repeat = byte;
      has_size_prefix_ |= byte == 0x66;
      has_short_address_ |= byte == 0x67;
      out_.has_odd_address |= byte == 0x64 || byte == 0x65 || byte == 0x67;
    }
    return byte;
  }

  void read_opcode(uint8_t first) {
    out_.opcode = first;
    if (first == 0x0f) {
      out_.map = peek() == 0x38   ? X86Encoding::k0F38
                 : peek() == 0x3a ? X86Encoding::k0F3A
                                  : X86Encoding::k0F;
      if (out_.map != X86Encoding::k0F) next();
      out_.opcode = next();
    } else if (first == 0xc4 || first == 0xc5 || first == 0x62 ||
               (first == 0x8f && bits(peek(), 4, 0) >= 8)) {
      read_vex(first);
      out_.opcode = next();
    }
    out_.is_64_bit = bit(rex_, 3);
    out_.is_16_bit = has_size_prefix_ && !out_.is_64_bit;
  }

  // VEX, EVEX (0x62) and XOP (0x8f) hold REX's bits, a third register and a prefix, some inverted.
  void read_vex(uint8_t first) {
    uint8_t byte = next();
    out_.has_vex = true;
    if (first == 0xc5) {
      out_.map = X86Encoding::k0F;
      rex_ = bit(byte, 7) ? 0 : 4;
    } else {
      out_.map = bits(byte, first == 0x62 ? 2 : 4, 0);
      rex_ = bits(~byte, 7, 5);
      byte = next();
      rex_ |= bits(byte, 7, 7) << 3;
    }
    out_.vex_register = bits(~byte, 6, 3);
    out_.repeat = !bit(byte, 1) ? 0 : bit(byte, 0) ? 0xf2 : 0xf3;
    if (first == 0x62) next();
  }

  const char* look_up() const {
    const uint8_t opcode = out_.opcode;
    switch (out_.map) {
      case X86Encoding::kOneByte:
        return out_.has_vex ? "!-" : &kOneByteOpcodes[3 * opcode];
      case X86Encoding::k0F:
        return out_.has_vex ? look_up_vex_0f() : &k0FOpcodes[3 * opcode];
      case X86Encoding::k0F38:
        return opcode >= 0xe0 ? "/*" : "/-";
      case X86Encoding::k0F3A:
        if (opcode >= 0x14 && opcode <= 0x17) return "Bm";  // pextr and extractps
        return opcode == 0xf0 ? "Br" : opcode == 0x61 || opcode == 0x63 ? "B*" : "B-";
      case X86Encoding::kHalfFloat:
        return k0FOpcodes[3 * opcode + 1] == '*' ? look_up_vex_0f() : "/-";
      case 6:
        return "/-";
      case 8:
        return "B-";
      case X86Encoding::kXop9:
        return opcode <= 2 ? "/*" : "/-";
      case X86Encoding::kXopA:
        return "Lr";
      default:
        return "!-";
    }
  }

  const char* look_up_vex_0f() const {
    const int row = out_.opcode >> 4;
    // AVX-512's mask instructions take the places of cmov and set.
    if (row == 4 || row == 9) return out_.opcode == 0x93 ? "/r" : "/-";
    const bool is_integer = row == 0 || row == 3 || row == 8 || row == 0xb ||
                            (row == 0xa && out_.opcode != 0xae) || out_.opcode == 0x1f;
    return is_integer ? "!-" : &k0FOpcodes[3 * out_.opcode];
  }

  void read_operands(char form) {
    if (form == '/' || form == 'B' || form == 'Z' || form == 'L') read_modrm();
    const int size = immediate_bytes(form);
    if (size != 0) out_.immediate = take(size);
  }

  void read_modrm() {
    const uint8_t modrm = next();
    const uint32_t mode = bits(modrm, 7, 6);
    out_.reg = bits(modrm, 5, 3) | (rex_ & 4) << 1;
    out_.rm = bits(modrm, 2, 0) | (rex_ & 1) << 3;
    out_.has_memory = mode != 3;
    if (!out_.has_memory) return;
    out_.base = out_.rm;
    const bool has_sib = bits(modrm, 2, 0) == 4;
    if (has_sib) {
      const uint8_t sib = next();
      const uint8_t index = bits(sib, 5, 3) | (rex_ & 2) << 2;
      if (index != 4) out_.index = index;
      out_.scale = bits(sib, 7, 6);
      out_.base = bits(sib, 2, 0) | (rex_ & 1) << 3;
    }
    const bool lacks_base = mode == 0 && (out_.base & 7) == 5;
    if (lacks_base) out_.base = has_sib ? X86Encoding::kNoRegister : X86Encoding::kNextInstruction;
    if (mode != 0 || lacks_base) out_.displacement = static_cast<int32_t>(take(mode == 1 ? 1 : 4));
  }

  int immediate_bytes(char form) const {
    const int operand_bytes = out_.is_16_bit ? 2 : 4;
    switch (form) {
      case 'b':
      case 'B':
        return 1;
      case 'w':
        return 2;
      case 'e':
        return 3;
      case 'l':
      case 'L':
        return 4;
      case 'z':
      case 'Z':
        return operand_bytes;
      case 'v':
        return out_.is_64_bit ? 8 : operand_bytes;
      case 'o':
        return has_short_address_ ? 4 : 8;
      default:
        break;
    }
    // Of their groups, only test has one. AMD's extrq and insertq have two.
    if (out_.map == X86Encoding::kOneByte && (out_.opcode | 1) == 0xf7 && out_.extension() < 2)
      return out_.opcode == 0xf6 ? 1 : operand_bytes;
    const bool is_sse4a = out_.map == X86Encoding::k0F && out_.opcode == 0x78 && !out_.has_vex &&
                          (has_size_prefix_ || out_.repeat != 0);
    return is_sse4a ? 2 : 0;
  }

  Bytes code_;
  size_t length_ = 0;
  uint8_t rex_ = 0;
  bool has_size_prefix_ = false;
  bool has_short_address_ = false;
  X86Encoding out_;
};

}  // namespace

X86Encoding read_x86_encoding(Bytes code) {
  return EncodingReader(code).run();
}

}  // namespace flame::host::unwind
