#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstdint>
#include <optional>

namespace flame::host::symbolize {

// Far deeper than any compiler nests; it bounds the recursion on a damaged file.
constexpr int kMaxEntryDepth = 512;

template <typename Visit>
void for_each_child(Dwarf_Die parent, const Visit& visit) {
  Dwarf_Die child;
  if (dwarf_child(&parent, &child) != 0) return;
  do {
    visit(child);
  } while (dwarf_siblingof(&child, &child) == 0);
}

inline std::optional<uint64_t> number_of(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  if (dwarf_formudata(dwarf_attr(&entry, name, &attribute), &value) != 0) return std::nullopt;
  return value;
}

// Also from the entry's abstract origin or declaration. Null if there is none.
inline const char* text_of(Dwarf_Die entry, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
}

inline bool has_code(Dwarf_Die function) {
  return dwarf_hasattr(&function, DW_AT_low_pc) != 0 || dwarf_hasattr(&function, DW_AT_ranges) != 0;
}

inline bool is_class(int tag) {
  return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

}  // namespace flame::host::symbolize
