#pragma once

#include <cstdint>
#include <span>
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
  LineTable(std::span<const uint8_t> program, const AddressMap& code);

  std::optional<SourcePosition> find(uint64_t address) const;

  struct Row {
    uint64_t address = 0;
    SourcePosition position = {1, 1};
  };

 private:
  std::vector<std::vector<Row>> sequences_;
  AddressMap map_;
};

}  // namespace flame::host::symbolize
