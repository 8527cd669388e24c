#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "common/base/byte_reader.h"
#include "host/profiling/binaries/split_file.h"
#include "host/profiling/symbolize/address_map.h"

namespace flame::host::symbolize {

// What dwarf_ranges does, for the entries of a split unit. They give each address as an index into
// a table that the skeleton points to.
class SplitRanges {
 public:
  // The binary's sections.
  struct Tables {
    std::string_view addresses;  // .debug_addr
    std::string_view ranges;     // .debug_ranges, for DWARF 4
  };

  SplitRanges(Dwarf_Die skeleton, const Tables& tables, const binaries::SplitSections& unit);

  // Each item of a list that it reads is taken from `budget`.
  std::vector<AddressRange> ranges_of(Dwarf_Die entry, size_t& budget) const;

 private:
  base::ByteReader value_of(const Dwarf_Attribute& attribute) const;
  std::optional<uint64_t> address_in(const Dwarf_Attribute& attribute) const;
  uint64_t address_at(uint64_t index) const;
  std::vector<AddressRange> read_dwarf4_list(uint64_t offset, size_t& budget) const;
  std::vector<AddressRange> read_dwarf5_list(uint64_t offset, size_t& budget) const;

  binaries::SplitSections unit_;
  Tables tables_;  // From the unit's part on.
  Dwarf_Addr base_ = 0;
  Dwarf_Half version_ = 0;
  uint8_t address_bytes_ = 0;
  uint8_t offset_bytes_ = 0;
};

}  // namespace flame::host::symbolize
