#include "host/profiling/unwind/armv7/exidx.h"

#include <gelf.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <map>
#include <utility>

#include "common/base/byte_reader.h"
#include "host/profiling/unwind/armv7/arm_operations.h"

namespace flame::host::unwind {
namespace {

constexpr uint64_t kEntryBytes = 8;
constexpr uint32_t kCannotUnwind = 1;
constexpr char kFinish = '\xb0';

uint32_t word_at(const binaries::ElfFile& file, uint64_t address) {
  return read_integer(file.bytes_at(address), 4);
}

uint64_t follow_offset(const binaries::ElfFile& file, uint64_t address) {
  return static_cast<uint32_t>(address + sign_extend(word_at(file, address), 31));
}

// Runs the opcodes on a virtual stack pointer that is a register plus an offset.
class Interpreter {
 public:
  explicit Interpreter(Bytes opcodes)
      : opcodes_({reinterpret_cast<const char*>(opcodes.data()), opcodes.size()}) {}

  std::optional<Rule> run() {
    while (!opcodes_.rest().empty() && !opcodes_.rest().starts_with(kFinish)) {
      // After a pop of sp itself, the frame would go on at an address that is in memory.
      if (slots_.contains(arm::kSp) || !step(take()) || opcodes_.overran()) return std::nullopt;
      if (std::abs(offset_) > kMaxFrameBytes) return std::nullopt;
    }
    const bool pops_pc = slots_.contains(arm::kR15);
    const bool pops_all = slots_.size() == 16;
    Rule rule{.kind = pops_all ? Rule::Kind::kSignal : Rule::Kind::kCall,
              .cfa_register = base_,
              .return_register = pops_pc ? kPc : arm::kLink,
              .cfa_offset = offset_};
    for (const auto& [reg, slot] : slots_) {
      rule.saved.push_back({reg == arm::kR15 ? kPc : reg, SavedRegister::Place::kStack,
                            static_cast<int32_t>(slot - offset_)});
    }
    return rule;
  }

 private:
  uint32_t take() { return opcodes_.take<uint8_t>(); }

  bool step(uint32_t opcode) {
    const uint32_t count = bits(opcode, 2, 0) + 1;
    if (opcode < 0x40) return skip(4 * opcode + 4);
    if (opcode < 0x80) return skip(-int64_t{4 * bits(opcode, 5, 0) + 4});
    if (opcode < 0x90) return pop((bits(opcode, 3, 0) << 8 | take()) << 4);
    if (opcode < 0xa0) return move_to(bits(opcode, 3, 0));
    if (opcode < 0xb0) return pop(((1U << count) - 1) << 4 | bits(opcode, 3, 3) << arm::kLink);
    if (opcode >= 0xb8 && opcode <= 0xbf) return skip(8 * count + 4);  // As by fstmfdx.
    if ((opcode >= 0xc0 && opcode <= 0xc5) || (opcode >= 0xd0 && opcode <= 0xd7))
      return skip(8 * count);
    return step_with_operand(opcode);
  }

  bool step_with_operand(uint32_t opcode) {
    if (opcode == 0xb2) return skip(0x204 + 4 * take_uleb128());
    const uint32_t operand = take();
    const uint32_t count = bits(operand, 3, 0) + 1;
    switch (opcode) {
      case 0xb1:
        return operand < 16 && pop(operand);
      case 0xb3:
        return skip(8 * count + 4);
      case 0xc6:
      case 0xc8:
      case 0xc9:
        return skip(8 * count);
      case 0xc7:
        return operand != 0 && operand < 16 && skip(int64_t{4} * std::popcount(operand));
      default:
        return false;
    }
  }

  int64_t take_uleb128() {
    int64_t value = 0;
    for (int shift = 0; shift < 35; shift += 7) {
      const uint32_t byte = take();
      value |= int64_t{bits(byte, 6, 0)} << shift;
      if (!bit(byte, 7)) return value;
    }
    return kMaxFrameBytes;
  }

  bool skip(int64_t bytes) {
    offset_ += bytes;
    return true;
  }

  // An empty list is how a function refuses.
  bool pop(uint32_t list) {
    for (arch::Register reg = 0; reg <= arm::kR15; ++reg) {
      if (contains(list, reg)) slots_[reg] = std::exchange(offset_, offset_ + 4);
    }
    return list != 0;
  }

  bool move_to(arch::Register reg) {
    base_ = reg;
    offset_ = 0;
    return reg != arm::kSp && reg != arm::kR15 && slots_.empty();
  }

  base::ByteReader opcodes_;
  arch::Register base_ = arm::kSp;
  int64_t offset_ = 0;
  std::map<arch::Register, int64_t> slots_;
};

}  // namespace

ExceptionIndex::ExceptionIndex(std::shared_ptr<binaries::ElfFile> file) : file_(std::move(file)) {
  if (!file_ || !arch::arch_info(file_->identity().arch).has_exception_index) return;
  GElf_Phdr segment;
  uint64_t bytes = 0;
  for (int i = 0; gelf_getphdr(file_->elf(), i, &segment) != nullptr; ++i) {
    if (segment.p_type != PT_ARM_EXIDX) continue;
    table_address_ = segment.p_vaddr;
    bytes = std::min<uint64_t>(segment.p_filesz, file_->bytes_at(table_address_).size());
  }
  for (uint64_t offset = 0; offset + kEntryBytes <= bytes; offset += kEntryBytes) {
    starts_.push_back(follow_offset(*file_, table_address_ + offset) & ~uint64_t{1});
  }
  if (!std::ranges::is_sorted(starts_)) starts_.clear();
}

// Empty if the entry has none.
std::vector<uint8_t> ExceptionIndex::opcodes_of(size_t entry) const {
  uint64_t address = table_address_ + entry * kEntryBytes + 4;
  if (word_at(*file_, address) == kCannotUnwind) return {};
  if (!bit(word_at(*file_, address), 31)) address = follow_offset(*file_, address);

  const uint32_t first = word_at(*file_, address);
  const uint32_t model = first >> 24;
  size_t header_bytes = 1;
  size_t more_words = 0;
  if (!bit(first, 31)) {
    // A personality routine of its own. GCC's and LLVM's are followed by a count and the opcodes.
    address += 4;
    more_words = word_at(*file_, address) >> 24;
  } else if (model == 0x81 || model == 0x82) {
    header_bytes = 2;
    more_words = bits(first, 23, 16);
  } else if (model != 0x80) {
    return {};
  }
  const Bytes words = file_->bytes_at(address);
  const size_t bytes = 4 * (1 + more_words);
  if (words.size() < bytes) return {};
  std::vector<uint8_t> opcodes;
  // Each word is read from its highest byte down.
  for (size_t i = header_bytes; i < bytes; ++i) opcodes.push_back(words[i ^ 3]);
  return opcodes;
}

std::optional<Rule> ExceptionIndex::rule_at(ReturnAddress address) const {
  const auto next = std::ranges::upper_bound(starts_, address.value - 1);
  if (next == starts_.begin()) return std::nullopt;
  const std::vector<uint8_t> opcodes = opcodes_of(next - starts_.begin() - 1);
  return opcodes.empty() ? std::nullopt : rule_from_unwind_opcodes(opcodes);
}

std::optional<Rule> rule_from_unwind_opcodes(Bytes opcodes) {
  return Interpreter(opcodes).run();
}

}  // namespace flame::host::unwind
