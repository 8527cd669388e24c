#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "host/profiling/binaries/elf_file.h"
#include "host/profiling/symbolize/address_map.h"
#include "host/profiling/symbolize/function_names.h"
#include "host/profiling/symbolize/symbolizer.h"

namespace flame::host::symbolize {

// Looks addresses up in DWARF. dwarf_getscopes searches the unit again for each one; this indexes a
// unit's functions and lines, and a function's inlined calls, when an address first falls in it.
class DebugInfo {
 public:
  explicit DebugInfo(const binaries::ElfFile& file);
  ~DebugInfo();

  // Outermost first. A function is empty where DWARF does not name it, as in assembly.
  std::vector<SourceFrame> frames_at(uint64_t address, Definitions definitions);

 private:
  class Unit;

  bool add_live_ranges(Dwarf_Die entry, uint32_t index, std::vector<AddressRange>& ranges);

  AddressMap code_;
  size_t ranges_left_;
  std::span<const uint8_t> line_section_;
  std::vector<Dwarf_Die> unit_roots_;
  std::vector<std::unique_ptr<Unit>> units_;  // Null until used.
  AddressMap unit_map_;
  FunctionNames names_;
};

}  // namespace flame::host::symbolize
