#include "host/profiling/symbolize/dwarf_parameters.h"

#include <string_view>
#include <utility>

namespace flame::host::symbolize {
namespace {

std::optional<Dwarf_Die> type_of(Dwarf_Die entry) {
  return referenced_by(entry, DW_AT_type);
}

std::string base_type_name(std::string_view name) {
  constexpr std::pair<std::string_view, std::string_view> kGccSpellings[] = {
      {"short int", "short"},
      {"short unsigned int", "unsigned short"},
      {"long int", "long"},
      {"long unsigned int", "unsigned long"},
      {"long long int", "long long"},
      {"long long unsigned int", "unsigned long long"},
      {"__int128 unsigned", "unsigned __int128"}};
  for (const auto& [gcc, demangler] : kGccSpellings) {
    if (name == gcc) return std::string(demangler);
  }
  return std::string(name);
}

class TypeSpeller {
 public:
  explicit TypeSpeller(FunctionNames& names) : names_(names) {}

  std::string parameters(Dwarf_Die function) {
    std::string list;
    std::string qualifiers;
    add_parameters(function, list, qualifiers);
    if (dwarf_hasattr(&function, DW_AT_reference) != 0) qualifiers += " &";
    if (dwarf_hasattr(&function, DW_AT_rvalue_reference) != 0) qualifiers += " &&";
    return "(" + list + ")" + qualifiers;
  }

 private:
  // The types of a damaged file may refer to each other without end.
  bool take_step() { return steps_left_ > 0 && steps_left_-- > 0; }

  void add_parameters(Dwarf_Die parent, std::string& list, std::string& qualifiers) {
    for_each_child(parent, [&](Dwarf_Die& child) {
      const int tag = dwarf_tag(&child);
      if (tag == DW_TAG_GNU_formal_parameter_pack && take_step())
        add_parameters(child, list, qualifiers);
      if (tag != DW_TAG_formal_parameter && tag != DW_TAG_unspecified_parameters) return;
      if (!take_step()) return;
      if (dwarf_hasattr(&child, DW_AT_artificial) != 0) {
        if (points_to_const(type_of(child))) qualifiers = " const";
        return;
      }
      if (!list.empty()) list += ", ";
      list += tag == DW_TAG_formal_parameter ? spell(without_const(type_of(child)), "") : "...";
    });
  }

  std::optional<Dwarf_Die> without_const(std::optional<Dwarf_Die> type) {
    while (type && take_step() &&
           (dwarf_tag(&*type) == DW_TAG_const_type || dwarf_tag(&*type) == DW_TAG_volatile_type)) {
      type = type_of(*type);
    }
    return type;
  }

  bool points_to_const(std::optional<Dwarf_Die> type) {
    type = without_const(type);
    if (type) type = type_of(*type);
    return type && dwarf_tag(&*type) == DW_TAG_const_type;
  }

  // `declarator` is what has been spelled of the types around this one, such as " const*".
  std::string spell(std::optional<Dwarf_Die> type, const std::string& declarator) {
    if (!type) return "void" + declarator;
    if (!take_step()) return "?";
    const std::optional<Dwarf_Die> inner = type_of(*type);
    switch (dwarf_tag(&*type)) {
      case DW_TAG_pointer_type:
        return spell(inner, "*" + declarator);
      case DW_TAG_ptr_to_member_type:
        return spell(inner,
                     " " + spell(referenced_by(*type, DW_AT_containing_type), "::*") + declarator);
      case DW_TAG_reference_type:
        return spell(inner, "&" + declarator);
      case DW_TAG_rvalue_reference_type:
        return spell(inner, "&&" + declarator);
      case DW_TAG_const_type:
        return spell(inner, " const" + declarator);
      case DW_TAG_volatile_type:
        return spell(inner, " volatile" + declarator);
      case DW_TAG_restrict_type:
        return spell(inner, declarator);
      case DW_TAG_array_type:
        return spell(inner, " (" + declarator + ") []");
      case DW_TAG_subroutine_type:
        return spell(inner, " (" + declarator + ")" + parameters(*type));
      case DW_TAG_base_type:
        return base_type_name(names_.name_of(*type)) + declarator;
      case DW_TAG_typedef:
        if (!inner || !is_nameless_aggregate(*inner)) return spell(inner, declarator);
        [[fallthrough]];
      default:
        return names_.name_of(referenced_by(*type, DW_AT_signature).value_or(*type)) + declarator;
    }
  }

  static bool is_nameless_aggregate(Dwarf_Die type) {
    const int tag = dwarf_tag(&type);
    return (is_class(tag) || tag == DW_TAG_enumeration_type) && dwarf_diename(&type) == nullptr;
  }

  FunctionNames& names_;
  int steps_left_ = 256;
};

}  // namespace

std::string declared_parameters(Dwarf_Die declaration, FunctionNames& names) {
  return TypeSpeller(names).parameters(declaration);
}

}  // namespace flame::host::symbolize
