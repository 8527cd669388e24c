#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "host/profiling/binaries/elf_file.h"
#include "host/profiling/symbolize/address_map.h"
#include "host/profiling/symbolize/function_names.h"
#include "host/profiling/symbolize/line_table.h"
#include "host/profiling/symbolize/split_ranges.h"
#include "host/profiling/symbolize/symbolizer.h"

namespace flame::host::symbolize {

// Looks addresses up in DWARF. dwarf_getscopes searches the unit again for each one; this indexes a
// unit's functions and lines, and a function's inlined calls, when an address first falls in it.
class DebugInfo {
 public:
  explicit DebugInfo(const binaries::ElfFile& file);
  ~DebugInfo();

  // Outermost first. A function is empty where DWARF does not name it, as in assembly.
  std::vector<SourceFrame> frames_at(uint64_t link_address);
  // The entry of each of those frames. Empty where DWARF has no function.
  std::vector<Dwarf_Die> entries_at(uint64_t link_address);
  // Its file and line only.
  Definition definition_of(Dwarf_Die function);
  FunctionNames& names() { return names_; }

  // Whether a function that claims to begin at the address is one that the linker dropped.
  bool is_discarded(Dwarf_Die function, uint64_t link_address);
  // Whether the address is in a unit whose functions are in a .dwo file that was not found.
  bool lacks_split_dwarf(uint64_t link_address) const;

 private:
  class Unit;

  bool add_live_ranges(Dwarf_Die entry, uint32_t index, std::vector<AddressRange>& ranges,
                       const std::optional<SplitRanges>& split = std::nullopt);
  std::string_view line_program_of(Dwarf_Die root) const;
  Dwarf_Files* file_table_of(Dwarf_Die root) const;
  bool has_symbol(Dwarf_Die function, uint64_t address);
  Unit& unit(uint32_t index);
  Unit* unit_at(uint64_t address);

  // Addresses below are those in the DWARF, which stay behind when a file is moved.
  const binaries::ElfFile& file_;
  AddressMap code_;
  size_t ranges_left_;
  std::string_view line_section_;
  SplitRanges::Tables split_tables_;
  std::vector<Dwarf_Die> unit_roots_;
  std::vector<std::unique_ptr<Unit>> units_;  // Null until used.
  std::map<Dwarf_CU*, uint32_t> unit_indexes_;
  std::vector<AddressRange> unit_ranges_;
  AddressMap unit_map_;
  std::map<Dwarf_CU*, Dwarf_CU*> skeletons_;                          // By split unit.
  std::optional<std::multimap<uint64_t, std::string_view>> symbols_;  // Seldom needed.
  FunctionNames names_;
};

}  // namespace flame::host::symbolize
