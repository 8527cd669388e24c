#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "host/profiling/symbolize/address_map.h"

namespace flame::host::symbolize {

struct SourcePosition {
  uint32_t file = 0;  // Into the unit's table of files.
  uint32_t line = 0;
};

// The rows of one unit's line program. libdw sorts the rows of all sequences together, so the lines
// of a function that the linker discarded to address 0 would cover real code at low addresses.
class LineTable {
 public:
  LineTable() = default;
  // `program` starts at the unit's header. Sequences that start outside `code` are dropped.
  LineTable(std::string_view program, const AddressMap& code);

  std::optional<SourcePosition> find(uint64_t address) const;
  // Whether a sequence that was dropped covers the address.
  bool is_in_discarded(uint64_t address) const { return address < discarded_end_; }
  // Of those that were kept. Each function that was folded into one place leaves its own.
  size_t sequences_at(uint64_t address) const;
  // The addresses of the sequences that were kept, each with `index`.
  std::vector<AddressRange> ranges(uint32_t index) const;

  struct Row {
    uint64_t address = 0;
    SourcePosition position = {1, 1};
  };

 private:
  std::vector<std::vector<Row>> sequences_;
  AddressMap map_;
  uint64_t discarded_end_ = 0;  // Of the longest sequence at address 0.
};

// While this lives, a unit of .debug_line ends with its header. Asked only for the names of files,
// libdw would otherwise decode, sort and keep every row, at ten times the cost of a LineTable.
class HiddenLineRows {
 public:
  // `program` starts at the unit's header, in this process's own copy of the file.
  explicit HiddenLineRows(std::string_view program);
  HiddenLineRows(const HiddenLineRows&) = delete;
  ~HiddenLineRows();

 private:
  char* length_field_ = nullptr;
  std::string length_;
};

}  // namespace flame::host::symbolize
