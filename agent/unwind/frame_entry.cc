#include "agent/unwind/frame_entry.h"

#include <vector>

#include "agent/unwind/machine.h"
#include "common/base/byte_reader.h"

namespace flame::agent::unwind {
namespace {

constexpr uint32_t kMaxEntryBytes = 64 << 10;
// Real ones are a tenth of this, and it is read again for each function that shares it.
constexpr uint32_t kMaxCieBytes = 512;
constexpr int kMaxRememberedStates = 16;

// Adds DWARF's forms of numbers. A malformed one counts as an overrun.
class Fields : public base::ByteReader {
 public:
  using base::ByteReader::ByteReader;

  uint8_t u8() { return take<uint8_t>(); }
  uint64_t leb128() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint64_t byte = u8();
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    return fail();
  }
  // The low half of a DW_EH_PE encoding.
  uint64_t pointer(uint8_t encoding) {
    const uint8_t size = encoding & 7;
    if (size == 1 || size > 4) return fail();
    const size_t count = size == 0 ? sizeof(Word) : 1 << (size - 1);
    uint64_t value = 0;
    bytes(count).copy(reinterpret_cast<char*>(&value), count);
    const size_t spare_bits = (encoding & 8) != 0 ? 64 - 8 * count : 0;
    return static_cast<int64_t>(value << spare_bits) >> spare_bits;
  }

 private:
  uint64_t fail() { return bytes(UINT64_MAX).size(); }
};

// What follows an entry's length.
std::string read_body(const ReadBytes& read, const FileRange& section, uint64_t at,
                      uint32_t max_bytes) {
  if (at >= section.bytes) return {};
  const uint64_t length = Fields(read(section.offset + at, 4)).u32();
  if (length > max_bytes || length + 4 > section.bytes - at) return {};
  std::string body = read(section.offset + at + 4, length);
  if (body.size() != length) body.clear();
  return body;
}

struct EntryForm {
  uint8_t address_encoding = 0;
  bool has_augmentation = false;
};

std::optional<EntryForm> parse_cie(Fields cie, uint32_t id, FrameEntry& entry) {
  if (cie.u32() != id) return std::nullopt;
  const uint64_t version = cie.u8();
  const std::string_view letters = cie.bytes(cie.rest().find('\0'));
  cie.bytes(version == 4 ? 3 : 1);  // With the sizes of an address and of a segment selector.
  const std::string_view factors = cie.rest();
  cie.leb128();
  cie.leb128();
  entry.alignment_factors = factors.substr(0, factors.size() - cie.rest().size());
  entry.return_column = version == 1 ? cie.u8() : cie.leb128();

  EntryForm form{.has_augmentation = letters.starts_with('z')};
  Fields data(cie.bytes(form.has_augmentation ? cie.leb128() : 0));
  for (const char letter : letters) {
    if (letter == 'R') form.address_encoding = data.u8();
    if (letter == 'L') data.bytes(1);
    if (letter == 'P') data.pointer(data.u8());
    if (letter == 'S') entry.is_signal = true;
  }
  entry.initial_instructions = cie.rest();
  const bool is_known = (version == 1 || version == 3 || version == 4) &&
                        letters.find_first_not_of("zRLPSBG") == std::string_view::npos;
  if (!is_known || cie.overran() || data.overran()) return std::nullopt;
  return form;
}

enum : uint8_t {
  kRememberState = 0x0a,
  kRestoreState = 0x0b,
  kDefineCfa = 0x0c,
  kDefineCfaOffset = 0x0e,
  kDefineCfaExpression = 0x0f,
  kDefineCfaSigned = 0x12,
  kNegateReturnAddressState = 0x2d,
  kArgsSize = 0x2e,
  kOffset = 0x80,
};

// The operands of each DW_CFA instruction below 0x17: 1, 2, 4 bytes; a number; the register that is
// given a rule; one that is read; one that the CFA is counted from; an expression; an expression
// for the CFA. With '!', libunwind lacks it, or it holds an address.
constexpr char kOperands[][3] = {"",   "!", "1", "2", "4",  "tn", "n",  "t", "n", "tr", "",  "",
                                 "cn", "c", "n", "E", "te", "tn", "cn", "n", "!", "!",  "te"};

// Where GCC 12 frees a frame's SVE vectors, it changes only the offset of a CFA that was an
// expression. It means an offset from the stack pointer, but libunwind would keep the expression.
class CfaOffsetRepair {
 public:
  void on_instruction(uint8_t op, size_t at) {
    if (op == kRememberState) is_expression_ = is_expression_ << 1 | (is_expression_ & 1);
    if (op == kRestoreState) is_expression_ >>= 1;
    if (op == kDefineCfaOffset && (is_expression_ & 1) != 0) places_.push_back(at);
    if (op == kDefineCfa || op == kDefineCfaSigned || op == kDefineCfaOffset) is_expression_ &= ~1U;
    if (op == kDefineCfaExpression) is_expression_ |= 1;
  }

  void apply(std::string& program) {
    for (; !places_.empty(); places_.pop_back()) {
      program.replace(places_.back(), 1, {kDefineCfa, kSp});
    }
  }

 private:
  uint32_t is_expression_ = 0;  // The remembered states are in the higher bits.
  std::vector<size_t> places_;
};

struct ProgramCheck {
  uint32_t vector_bytes = 0;
  bool defines_cfa = false;
  bool has_expressions = false;
  bool needs_vector_length = false;

  // Of a DW_OP_bregx that has just been read from the program. It takes three bytes or more.
  bool replaces_vector_length(Fields& code, std::string& program) {
    constexpr char kConst2u = 0x0a, kNop = '\x96';
    const size_t start = code.rest().data() - program.data() - 1;
    if (kVectorLengthRegister == 0 || code.leb128() != kVectorLengthRegister ||
        code.leb128() != 0 || code.overran()) {
      return false;
    }
    const uint32_t value = vector_bytes / kVectorLengthUnitBytes;
    std::fill_n(&program[start], code.rest().data() - &program[start], kNop);
    program[start] = kConst2u;
    program[start + 1] = static_cast<char>(value);
    program[start + 2] = static_cast<char>(value >> 8);
    return needs_vector_length = true;
  }

  // Only what compilers and linkers use for frames: no branch and no division.
  bool accepts_expression(Fields code, std::string& program) {
    constexpr std::string_view kWithoutOperands =
        "\x06\x12\x13\x14\x16\x1a\x1c\x1e\x1f\x20\x21\x22\x24\x25\x26\x27\x29\x2a\x2b\x2c\x2d\x2e";
    constexpr uint8_t kConst1u = 0x08, kConst8s = 0x0f, kConstu = 0x10, kConsts = 0x11,
                      kPlusUconst = 0x23, kLit0 = 0x30, kLit31 = 0x4f, kBreg0 = 0x70, kBregx = 0x92;
    while (!code.rest().empty()) {
      const uint8_t op = code.u8();
      if (op >= kConst1u && op <= kConst8s) {
        code.bytes(1 << (op - kConst1u) / 2);
      } else if (op == kConstu || op == kConsts || op == kPlusUconst ||
                 (op >= kBreg0 && op < kBreg0 + 32)) {
        code.leb128();
      } else if (op == kBregx) {
        if (!replaces_vector_length(code, program)) return false;
      } else if ((op < kLit0 || op > kLit31) &&
                 kWithoutOperands.find(static_cast<char>(op)) == std::string_view::npos) {
        return false;
      }
    }
    return !code.overran();
  }

  bool accepts_operand(char kind, Fields& code, std::string& program) {
    if (kind == '!') return false;
    if (kind <= '4') return !code.bytes(kind - '0').empty();
    const uint64_t number = code.leb128();
    defines_cfa |= kind == 'c' || kind == 'E';
    if (kind == 'e' || kind == 'E') {
      has_expressions = true;
      return accepts_expression(Fields(code.bytes(number)), program);
    }
    // libunwind takes the CFA for the caller's sp whatever the table says, as longjmp's does.
    if (kind == 't') return number != kSp;
    return kind == 'n' || number < kPc;
  }

  bool accepts(std::string& program, int max_remembered) {
    Fields code(program);
    int remembered = 0;
    CfaOffsetRepair repair;
    while (!code.rest().empty()) {
      const uint8_t op = code.u8();
      repair.on_instruction(op, program.size() - code.rest().size() - 1);
      const char* operands = op < std::size(kOperands) ? kOperands[op] : "!";
      if (op >= 0x40) operands = op == (kOffset | kSp) ? "!" : (op & 0xc0) == kOffset ? "n" : "";
      if (op == kArgsSize) operands = "n";
      if (op == kNegateReturnAddressState) {
        program[program.size() - code.rest().size() - 1] = 0;
        continue;
      }
      remembered += (op == kRememberState ? 1 : 0) - (op == kRestoreState ? 1 : 0);
      if (remembered > max_remembered) return false;
      for (; *operands != '\0'; ++operands) {
        if (!accepts_operand(*operands, code, program)) return false;
      }
    }
    if (code.overran()) return false;
    repair.apply(program);
    return true;
  }
};

}  // namespace

std::optional<FrameEntry> read_frame_entry(const ReadBytes& read, const FileRange& section,
                                           bool is_debug_frame, uint64_t at) {
  const uint32_t cie_id = is_debug_frame ? UINT32_MAX : 0;
  const std::string body = read_body(read, section, at, kMaxEntryBytes);
  Fields fde(body);
  const uint64_t cie_pointer = fde.u32();
  if (fde.overran() || cie_pointer == cie_id) return std::nullopt;

  FrameEntry entry;
  const std::string cie =
      read_body(read, section, is_debug_frame ? cie_pointer : at + 4 - cie_pointer, kMaxCieBytes);
  const std::optional<EntryForm> form = parse_cie(Fields(cie), cie_id, entry);
  constexpr uint8_t kPcRelative = 0x10;
  if (!form || form->address_encoding >= 2 * kPcRelative) return std::nullopt;
  entry.start = fde.pointer(form->address_encoding);
  if (form->address_encoding >= kPcRelative) entry.start += section.link_address + at + 8;
  entry.bytes = fde.pointer(form->address_encoding);
  if (form->has_augmentation) fde.bytes(fde.leb128());
  if (fde.overran() || entry.bytes > INT32_MAX) return std::nullopt;
  entry.instructions = fde.rest();
  return entry;
}

bool make_safe(FrameEntry& entry, uint32_t vector_bytes) {
  ProgramCheck check{vector_bytes};
  const bool is_safe = entry.return_column <= kPc && check.accepts(entry.initial_instructions, 0) &&
                       check.defines_cfa && check.accepts(entry.instructions, kMaxRememberedStates);
  entry.has_expressions = check.has_expressions;
  entry.needs_vector_length = check.needs_vector_length;
  return is_safe;
}

}  // namespace flame::agent::unwind
