#include "host/profiling/symbolize/line_table.h"

#include <dwarf.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "host/profiling/symbolize/dwarf_numbers.h"

namespace flame::host::symbolize {
namespace {

// The parts of a unit of .debug_line, each cut short where the section ends.
struct LineUnit {
  explicit LineUnit(base::ByteReader section) {
    length = take_part(section, 4).rest();
    if (length == "\xff\xff\xff\xff") length = take_part(section, 8).rest();
    base::ByteReader field(length);
    opcodes = take_part(section, take_number(field, 8));
    const size_t unit_bytes = opcodes.rest().size();
    version = take_number(opcodes, 2);
    if (version >= 5) take_part(opcodes, 2);  // Sizes of an address and a segment selector.
    header = take_part(opcodes, take_number(opcodes, length.size()));
    length_without_opcodes = unit_bytes - opcodes.rest().size();
  }

  // Before DWARF 5 the opcodes may define the files instead, as those of `perf inject --jit` do.
  bool header_has_files() const {
    if (version >= 5) return true;
    base::ByteReader fields = header;
    take_part(fields, version == 4 ? 5 : 4);
    take_part(fields, std::max<uint64_t>(take_number(fields, 1), 1) - 1);  // Opcodes' lengths.
    while (take_number(fields, 1) != 0) {                                  // Directories.
      while (take_number(fields, 1) != 0) continue;
    }
    return take_number(fields, 1) != 0;
  }

  std::string_view length;
  uint64_t length_without_opcodes = 0;
  uint64_t version = 0;
  base::ByteReader header{""};
  base::ByteReader opcodes{""};
};

// The state machine of DWARF 5, section 6.2, less the registers that a profile has no use for.
class LineProgram {
 public:
  explicit LineProgram(const LineUnit& unit) : opcodes_(unit.opcodes) {
    const uint64_t version = unit.version;
    base::ByteReader header = unit.header;
    instruction_bytes_ = header.take<uint8_t>();
    take_part(header, version >= 4 ? 2 : 1);  // Operations per instruction, and default_is_stmt.
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): it is a signed number, not a character.
    line_base_ = header.take<int8_t>();
    line_range_ = header.take<uint8_t>();
    operand_counts_.resize(header.take<uint8_t>());
    for (size_t opcode = 1; opcode < operand_counts_.size(); ++opcode) {
      operand_counts_[opcode] = header.take<uint8_t>();
    }
    if (version < 2 || version > 5 || line_range_ == 0) opcodes_ = base::ByteReader("");
  }

  // The last row marks the end. Empty when there are no more.
  std::vector<LineTable::Row> next_sequence() {
    row_ = {};
    rows_.clear();
    while (!opcodes_.rest().empty()) {
      const uint64_t opcode = opcodes_.take<uint8_t>();
      if (opcode != 0) {
        run(opcode);
        continue;
      }
      base::ByteReader extended = take_part(opcodes_, take_leb128(opcodes_));
      const uint64_t kind = extended.take<uint8_t>();
      if (kind == DW_LNE_set_address) row_.address = take_number(extended, 8);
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
      advance(take_leb128(opcodes_));
    } else if (opcode == DW_LNS_const_add_pc) {
      advance((255 - opcode_base) / line_range_);
    } else if (opcode == DW_LNS_fixed_advance_pc) {
      row_.address += take_number(opcodes_, 2);
    } else if (opcode == DW_LNS_advance_line) {
      row_.position.line += take_leb128(opcodes_, /*is_signed=*/true);
    } else if (opcode == DW_LNS_set_file) {
      row_.position.file = take_leb128(opcodes_);
    } else {
      for (int operand = 0; operand < operand_counts_[opcode]; ++operand) take_leb128(opcodes_);
    }
  }

  void advance(uint64_t instructions) { row_.address += instructions * instruction_bytes_; }

  // Of several rows at one address, the last describes the instruction.
  void add_row() {
    if (!rows_.empty() && rows_.back().address == row_.address) rows_.pop_back();
    rows_.push_back(row_);
  }

  base::ByteReader opcodes_;
  uint64_t instruction_bytes_ = 0;
  int64_t line_base_ = 0;
  uint64_t line_range_ = 0;
  std::vector<uint8_t> operand_counts_;
  LineTable::Row row_;
  std::vector<LineTable::Row> rows_;
};

}  // namespace

LineTable::LineTable(std::string_view program, const AddressMap& code) {
  LineProgram machine{LineUnit(base::ByteReader(program))};
  std::vector<AddressRange> ranges;
  for (auto rows = machine.next_sequence(); !rows.empty(); rows = machine.next_sequence()) {
    if (rows.front().address == 0) discarded_end_ = std::max(discarded_end_, rows.back().address);
    if (!code.find(rows.front().address) || !std::ranges::is_sorted(rows, {}, &Row::address))
      continue;
    ranges.push_back(
        {rows.front().address, rows.back().address, static_cast<uint32_t>(sequences_.size())});
    sequences_.push_back(std::move(rows));
  }
  map_ = AddressMap(std::move(ranges));
}

size_t LineTable::sequences_at(uint64_t address) const {
  return std::ranges::count_if(sequences_, [&](const std::vector<Row>& rows) {
    return rows.front().address <= address && address < rows.back().address;
  });
}

std::vector<AddressRange> LineTable::ranges(uint32_t index) const {
  std::vector<AddressRange> ranges;
  ranges.reserve(sequences_.size());
  for (const std::vector<Row>& rows : sequences_) {
    ranges.push_back({rows.front().address, rows.back().address, index});
  }
  return ranges;
}

std::optional<SourcePosition> LineTable::find(uint64_t address) const {
  const auto sequence = map_.find(address);
  if (!sequence) return std::nullopt;
  return std::prev(std::ranges::upper_bound(sequences_[*sequence], address, {}, &Row::address))
      ->position;
}

HiddenLineRows::HiddenLineRows(std::string_view program) {
  const LineUnit unit{base::ByteReader(program)};
  if (unit.opcodes.rest().empty() || !unit.header_has_files()) return;
  length_ = unit.length;
  length_field_ = const_cast<char*>(unit.length.data());
  std::memcpy(length_field_, &unit.length_without_opcodes, length_.size());
}

HiddenLineRows::~HiddenLineRows() {
  if (length_field_ != nullptr) length_.copy(length_field_, length_.size());
}

}  // namespace flame::host::symbolize
