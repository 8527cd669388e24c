#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "host/profiling/symbolize/dwarf_entries.h"

namespace flame::host::symbolize {

// The entry that an attribute of this one refers to.
std::optional<Dwarf_Die> referenced_by(Dwarf_Die entry, unsigned attribute);
// The entry that stands where the source declared it, which may be in another unit.
Dwarf_Die declaration_of(Dwarf_Die entry);
// Null if there is none.
const char* linkage_name_of(Dwarf_Die entry);

// Qualified names of DWARF functions. GCC gives no linkage name to a static function, a lambda or
// anything in an anonymous namespace, so these are named from the entries that enclose them.
class FunctionNames {
 public:
  // Of a function or a type. Empty if it has none. The reference lasts as long as this object.
  const std::string& name_of(Dwarf_Die function);

 private:
  struct Nesting {
    Dwarf_Die parent{};          // A namespace, class or function; null at the top of the unit.
    uint32_t lambda_number = 0;  // From 1 within the parent, for the class of a lambda.
  };
  using Nestings = std::unordered_map<const void*, Nesting>;

  const std::string& qualified_name(Dwarf_Die entry, int depth);
  std::string compose_name(Dwarf_Die entry, int depth);
  Nesting nesting_of(Dwarf_Die entry);
  static void index_scope(Dwarf_Die scope, Dwarf_Die parent, int depth, Nestings& nestings,
                          std::vector<Dwarf_Die>& lambdas);
  static void index_members(Dwarf_Die scope, Dwarf_Die parent, int depth, Nestings& nestings);

  // Entries are known by their address in memory: offsets repeat across the files of split DWARF.
  std::unordered_map<const void*, std::string> names_;
  std::unordered_map<Dwarf_CU*, Nestings> nestings_by_unit_;
};

}  // namespace flame::host::symbolize
