#include "host/symbolize/line_table.h"

#include <dwarf.h>

#include <algorithm>
#include <utility>

namespace flame {
namespace {

// Gives zeros once the bytes run out.
class Cursor {
 public:
  explicit Cursor(std::span<const uint8_t> bytes) : bytes_(bytes) {}

  bool at_end() const { return bytes_.empty(); }

  Cursor take(uint64_t count) {
    const auto taken = bytes_.first(std::min<uint64_t>(count, bytes_.size()));
    bytes_ = bytes_.subspan(taken.size());
    return Cursor(taken);
  }

  uint64_t fixed(size_t count) {
    uint64_t value = 0;
    int shift = 0;
    for (const uint64_t byte : take(count).bytes_) value |= byte << std::exchange(shift, shift + 8);
    return value;
  }

  uint64_t leb128(bool is_signed = false) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64;) {
      const uint64_t byte = fixed(1);
      value |= (byte & 0x7f) << shift;
      shift += 7;
      if ((byte & 0x80) != 0) continue;
      if (is_signed && (byte & 0x40) != 0 && shift < 64) value |= UINT64_MAX << shift;
      break;
    }
    return value;
  }

 private:
  std::span<const uint8_t> bytes_;
};

// The state machine of DWARF 5, section 6.2, less the registers that a profile has no use for.
class LineProgram {
 public:
  explicit LineProgram(Cursor section) {
    uint64_t unit_bytes = section.fixed(4);
    const size_t offset_bytes = unit_bytes == UINT32_MAX ? 8 : 4;
    if (offset_bytes == 8) unit_bytes = section.fixed(8);
    opcodes_ = section.take(unit_bytes);
    const uint64_t version = opcodes_.fixed(2);
    if (version >= 5) opcodes_.take(2);  // Sizes of an address and a segment selector.
    Cursor header = opcodes_.take(opcodes_.fixed(offset_bytes));
    instruction_bytes_ = header.fixed(1);
    header.take(version >= 4 ? 2 : 1);  // Operations per instruction, and default_is_stmt.
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): it is a signed number, not a character.
    line_base_ = static_cast<int8_t>(header.fixed(1));
    line_range_ = header.fixed(1);
    operand_counts_.resize(header.fixed(1));
    for (size_t opcode = 1; opcode < operand_counts_.size(); ++opcode) {
      operand_counts_[opcode] = header.fixed(1);
    }
    if (version < 2 || version > 5 || line_range_ == 0) opcodes_ = Cursor({});
  }

  // The last row marks the end. Empty when there are no more.
  std::vector<LineTable::Row> next_sequence() {
    row_ = {};
    rows_.clear();
    while (!opcodes_.at_end()) {
      const uint64_t opcode = opcodes_.fixed(1);
      if (opcode != 0) {
        run(opcode);
        continue;
      }
      Cursor extended = opcodes_.take(opcodes_.leb128());
      const uint64_t kind = extended.fixed(1);
      if (kind == DW_LNE_set_address) row_.address = extended.fixed(8);
      if (kind == DW_LNE_end_sequence) {
        rows_.push_back(row_);
        return rows_;
      }
    }
    return {};
  }

 private:
  void run(uint64_t opcode) {
    const uint64_t opcode_base = operand_counts_.size();
    if (opcode >= opcode_base) {
      advance((opcode - opcode_base) / line_range_);
      row_.position.line += line_base_ + (opcode - opcode_base) % line_range_;
      add_row();
    } else if (opcode == DW_LNS_copy) {
      add_row();
    } else if (opcode == DW_LNS_advance_pc) {
      advance(opcodes_.leb128());
    } else if (opcode == DW_LNS_const_add_pc) {
      advance((255 - opcode_base) / line_range_);
    } else if (opcode == DW_LNS_fixed_advance_pc) {
      row_.address += opcodes_.fixed(2);
    } else if (opcode == DW_LNS_advance_line) {
      row_.position.line += opcodes_.leb128(/*is_signed=*/true);
    } else if (opcode == DW_LNS_set_file) {
      row_.position.file = opcodes_.leb128();
    } else {
      for (int operand = 0; operand < operand_counts_[opcode]; ++operand) opcodes_.leb128();
    }
  }

  void advance(uint64_t instructions) { row_.address += instructions * instruction_bytes_; }

  // Of several rows at one address, the last describes the instruction.
  void add_row() {
    if (!rows_.empty() && rows_.back().address == row_.address) rows_.pop_back();
    rows_.push_back(row_);
  }

  Cursor opcodes_{{}};
  uint64_t instruction_bytes_ = 0;
  int64_t line_base_ = 0;
  uint64_t line_range_ = 0;
  std::vector<uint8_t> operand_counts_;
  LineTable::Row row_;
  std::vector<LineTable::Row> rows_;
};

}  // namespace

LineTable::LineTable(std::span<const uint8_t> program, const AddressMap& code) {
  LineProgram machine{Cursor(program)};
  std::vector<AddressRange> ranges;
  for (auto rows = machine.next_sequence(); !rows.empty(); rows = machine.next_sequence()) {
    if (!code.find(rows.front().address) || !std::ranges::is_sorted(rows, {}, &Row::address))
      continue;
    ranges.push_back(
        {rows.front().address, rows.back().address, static_cast<uint32_t>(sequences_.size())});
    sequences_.push_back(std::move(rows));
  }
  map_ = AddressMap(std::move(ranges));
}

std::optional<SourcePosition> LineTable::find(uint64_t address) const {
  const auto sequence = map_.find(address);
  if (!sequence) return std::nullopt;
  return std::prev(std::ranges::upper_bound(sequences_[*sequence], address, {}, &Row::address))
      ->position;
}

}  // namespace flame
