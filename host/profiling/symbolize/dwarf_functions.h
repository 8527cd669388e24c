#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "host/profiling/symbolize/debug_info.h"

namespace flame::host::symbolize {

// The name of the source file that an entry's unit was compiled from, without its directory.
std::string_view unit_file_of(Dwarf_Die entry);

// What DWARF says of functions as a whole, rather than of an address. Everything is read on demand.
class DwarfFunctions {
 public:
  DwarfFunctions(const binaries::ElfFile& file, DebugInfo& debug_info)
      : dwarf_(file.dwarf()), moved_by_(file.moved_by()), debug_info_(debug_info) {}

  // Of a function, a declaration or an inlined call.
  const Definition& definition_of(Dwarf_Die entry);
  SourceFrame describe(Dwarf_Die entry);
  // The function that has its own code at the address.
  std::optional<Dwarf_Die> owner_of(uint64_t address);
  // The function that the source calls, for an address at the end of a call instruction.
  std::optional<Dwarf_Die> callee_of(uint64_t call_address);

  // The functions that the source defines under a symbol, with or without code. They are
  // sought in the unit of `neighbour`, or in all.
  std::vector<Dwarf_Die> defined_as(std::string_view symbol, std::optional<Dwarf_Die> neighbour);
  // False once defined_as() has met a unit whose entries are in another file.
  bool is_complete() const { return is_complete_; }
  // The functions with code that begins at the address, in the unit of `neighbour` or in all.
  std::vector<Dwarf_Die> beginning_at(uint64_t address, std::optional<Dwarf_Die> neighbour);
  // Whether a function that is defined in the address's unit has this symbol, but no code. That is
  // how GCC leaves one whose body it has replaced by an identical function's.
  bool lost_its_code(std::string_view symbol, uint64_t address);

 private:
  struct Named {
    size_t hash;
    const char* name;
    Dwarf_Die entry;
  };
  using ByName = std::vector<Named>;  // By hash. A map of a whole program is slow to make and free.
  using ByAddress = std::unordered_multimap<uint64_t, Dwarf_Die>;

  std::string parameters_of(Dwarf_Die entry);
  bool has_types(Dwarf_Die unit);
  std::vector<Dwarf_Die> units() const;
  const ByAddress& starts_in(Dwarf_Die unit);

  Dwarf* dwarf_;
  uint64_t moved_by_;  // From the addresses in DWARF to link addresses.
  DebugInfo& debug_info_;
  bool is_complete_ = true;
  std::unordered_map<const void*, Definition> definitions_;
  std::unordered_map<const void*, bool> has_types_;
  std::unordered_map<const void*, ByAddress> callees_;  // By function, then by return address.
  std::unordered_map<const void*, ByName> by_name_;     // By unit; null stands for all.
  std::unordered_map<const void*, ByAddress> starts_;   // By unit.
  std::optional<ByAddress> units_by_start_;
};

}  // namespace flame::host::symbolize
