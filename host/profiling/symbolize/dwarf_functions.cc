#include "host/profiling/symbolize/dwarf_functions.h"

#include <algorithm>
#include <string>

#include "host/profiling/symbolize/demangle.h"
#include "host/profiling/symbolize/dwarf_parameters.h"

namespace flame::host::symbolize {
namespace {

// Entries can share one list of ranges, so a damaged file could otherwise name billions.
constexpr size_t kMaxStarts = 4 << 20;
// A function's parts: the hot one, the cold one, and few more.
constexpr size_t kMaxParts = 8;

Dwarf_Die unit_of(Dwarf_Die entry) {
  Dwarf_Die unit{};
  return dwarf_diecu(&entry, &unit, nullptr, nullptr) != nullptr ? unit : entry;
}

bool is_cxx(Dwarf_Die unit) {
  const int language = dwarf_srclang(&unit);
  return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
         language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

// The linkage name, or else the name; null if it has neither. Asking whether an entry has an
// attribute is far quicker than reading it, and each reference is followed only once.
const char* symbol_name_of(Dwarf_Die entry) {
  constexpr int kMaxHops = 16;
  const auto has = [&](unsigned attribute) { return dwarf_hasattr(&entry, attribute) != 0; };
  const char* name = nullptr;
  for (int hop = 0; hop < kMaxHops; ++hop) {
    if (has(DW_AT_linkage_name) || has(DW_AT_MIPS_linkage_name)) return linkage_name_of(entry);
    if (name == nullptr && has(DW_AT_name)) name = text_of(entry, DW_AT_name);
    const unsigned link = has(DW_AT_abstract_origin) ? DW_AT_abstract_origin : DW_AT_specification;
    const std::optional<Dwarf_Die> next = has(link) ? referenced_by(entry, link) : std::nullopt;
    if (!next) break;
    entry = *next;
  }
  return name;
}

// Visits the entries below `parent`, and goes on below those for which `visit` returns true.
template <typename Visit>
void walk(Dwarf_Die parent, const Visit& visit, int depth = 0) {
  if (depth > kMaxEntryDepth) return;
  for_each_child(parent, [&](Dwarf_Die& child) {
    if (visit(child, dwarf_tag(&child))) walk(child, visit, depth + 1);
  });
}

template <typename Visit>
void for_each_start(Dwarf_Die entry, size_t limit, const Visit& visit) {
  Dwarf_Addr base = 0;
  Dwarf_Addr begin = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0;
       limit > 0 && (next = dwarf_ranges(&entry, next, &base, &begin, &end)) > 0; --limit) {
    if (begin > 1) visit(begin);
  }
}

template <typename Map, typename Key>
void append_values(const Map& map, const Key& key, std::vector<Dwarf_Die>& values) {
  for (auto [at, end] = map.equal_range(key); at != end; ++at) values.push_back(at->second);
}

// DWARF 5's attributes, or else those of the GNU extension that it grew from.
std::optional<std::pair<uint64_t, Dwarf_Die>> return_address_and_callee(Dwarf_Die call_site) {
  Dwarf_Attribute attribute;
  Dwarf_Addr address = 0;
  std::optional<Dwarf_Die> callee = referenced_by(call_site, DW_AT_call_origin);
  if (!callee) callee = referenced_by(call_site, DW_AT_abstract_origin);
  const bool has_address =
      dwarf_formaddr(dwarf_attr(&call_site, DW_AT_call_return_pc, &attribute), &address) == 0 ||
      dwarf_lowpc(&call_site, &address) == 0;
  if (!callee || !has_address || dwarf_tag(&*callee) != DW_TAG_subprogram) return std::nullopt;
  return std::pair(address, *callee);
}

}  // namespace

std::string_view unit_file_of(Dwarf_Die entry) {
  const char* name = text_of(unit_of(entry), DW_AT_name);
  const std::string_view path = name != nullptr ? name : "";
  return path.substr(path.rfind('/') + 1);
}

// With -g1 or -gline-tables-only, no function has its parameters listed.
bool DwarfFunctions::has_types(Dwarf_Die unit) {
  const auto [known, is_new] = has_types_.try_emplace(unit.addr);
  Dwarf_Die child;
  for (int end = is_new ? dwarf_child(&unit, &child) : 1; end == 0 && !known->second;
       end = dwarf_siblingof(&child, &child)) {
    known->second = dwarf_tag(&child) == DW_TAG_base_type || dwarf_hasattr(&child, DW_AT_type) != 0;
  }
  return known->second;
}

std::string DwarfFunctions::parameters_of(Dwarf_Die entry) {
  if (const char* symbol = linkage_name_of(entry)) return demangled_parameters(symbol);
  // An external function with no linkage name is extern "C".
  if (dwarf_hasattr_integrate(&entry, DW_AT_external) != 0) return {};
  const Dwarf_Die declaration = declaration_of(entry);
  const Dwarf_Die unit = unit_of(declaration);
  if (!is_cxx(unit) || !has_types(unit)) return {};
  return declared_parameters(declaration, debug_info_.names());
}

const Definition& DwarfFunctions::definition_of(Dwarf_Die entry) {
  entry = referenced_by(entry, DW_AT_abstract_origin).value_or(entry);
  const auto [known, is_new] = definitions_.try_emplace(entry.addr);
  Definition& definition = known->second;
  if (!is_new) return definition;
  if (dwarf_hasattr(&entry, DW_AT_declaration) == 0) definition = debug_info_.definition_of(entry);
  definition.parameters = parameters_of(entry);
  // What the compiler makes up, such as a file's initializer, may have no place to be known by.
  const bool is_nowhere =
      definition.file.empty() && dwarf_hasattr_integrate(&entry, DW_AT_artificial) != 0;
  definition.is_local = dwarf_hasattr_integrate(&entry, DW_AT_external) == 0 && !is_nowhere;
  return definition;
}

SourceFrame DwarfFunctions::describe(Dwarf_Die entry) {
  return {.function = debug_info_.names().name_of(entry), .definition = definition_of(entry)};
}

std::optional<Dwarf_Die> DwarfFunctions::owner_of(uint64_t address) {
  const std::vector<Dwarf_Die> entries = debug_info_.entries_at(address);
  return entries.empty() ? std::nullopt : std::optional(entries.front());
}

std::optional<Dwarf_Die> DwarfFunctions::callee_of(uint64_t call_address) {
  const std::optional<Dwarf_Die> caller = owner_of(call_address);
  if (!caller) return std::nullopt;
  const auto [known, is_new] = callees_.try_emplace(caller->addr);
  ByAddress& callees = known->second;
  if (is_new) {
    walk(*caller, [&](Dwarf_Die entry, int tag) {
      if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site) {
        if (const auto call = return_address_and_callee(entry)) callees.insert(*call);
      }
      return tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine;
    });
  }
  // The second has the Thumb bit. No call is short enough to return there otherwise.
  for (const uint64_t return_address : {call_address + 1, call_address + 2}) {
    if (const auto call = callees.find(return_address - moved_by_); call != callees.end())
      return call->second;
  }
  return std::nullopt;
}

std::vector<Dwarf_Die> DwarfFunctions::units() const {
  std::vector<Dwarf_Die> roots;
  Dwarf_CU* unit = nullptr;
  Dwarf_Die root;
  while (dwarf_get_units(dwarf_, unit, &unit, nullptr, nullptr, &root, nullptr) == 0) {
    if (root.addr != nullptr) roots.push_back(root);
  }
  return roots;
}

std::vector<Dwarf_Die> DwarfFunctions::defined_as(std::string_view symbol,
                                                  std::optional<Dwarf_Die> neighbour) {
  const Dwarf_Die own = neighbour ? unit_of(*neighbour) : Dwarf_Die{};
  const auto [known, is_new] = by_name_.try_emplace(own.addr);
  ByName& functions = known->second;
  const std::hash<std::string_view> hash;
  const auto add = [&](Dwarf_Die entry, int tag) {
    if (tag != DW_TAG_subprogram || dwarf_hasattr(&entry, DW_AT_declaration) != 0)
      return tag == DW_TAG_namespace;
    // A header's "extern inline" body stands beside a symbol that may well be an alias.
    const bool is_only_inline = dwarf_hasattr(&entry, DW_AT_inline) != 0 &&
                                number_of(entry, DW_AT_inline) == DW_INL_declared_inlined &&
                                dwarf_hasattr_integrate(&entry, DW_AT_external) != 0;
    const char* name = is_only_inline ? nullptr : symbol_name_of(entry);
    if (name != nullptr) functions.push_back({hash(name), name, entry});
    return false;
  };
  if (is_new) {
    for (Dwarf_Die unit : neighbour ? std::vector{own} : units()) {
      is_complete_ &= dwarf_hasattr(&unit, DW_AT_dwo_name) == 0 &&
                      dwarf_hasattr(&unit, DW_AT_GNU_dwo_name) == 0;
      walk(unit, add);
    }
    std::ranges::stable_sort(functions, {}, &Named::hash);
  }
  std::vector<Dwarf_Die> found;
  const size_t wanted = hash(symbol);
  for (auto at = std::ranges::lower_bound(functions, wanted, {}, &Named::hash);
       at != functions.end() && at->hash == wanted; ++at) {
    if (at->name == symbol) found.push_back(at->entry);
  }
  return found;
}

const DwarfFunctions::ByAddress& DwarfFunctions::starts_in(Dwarf_Die unit) {
  const auto [known, is_new] = starts_.try_emplace(unit.addr);
  ByAddress& starts = known->second;
  if (!is_new) return starts;
  walk(unit, [&](Dwarf_Die entry, int tag) {
    if (tag == DW_TAG_subprogram)
      for_each_start(entry, kMaxParts, [&](uint64_t start) { starts.emplace(start, entry); });
    return tag == DW_TAG_namespace || tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
           is_class(tag);
  });
  return starts;
}

std::vector<Dwarf_Die> DwarfFunctions::beginning_at(uint64_t address,
                                                    std::optional<Dwarf_Die> neighbour) {
  address -= moved_by_;
  std::vector<Dwarf_Die> roots;
  if (neighbour) {
    roots.push_back(unit_of(*neighbour));
  } else {
    // Only whole sections are folded, and each is a range of its unit.
    if (!units_by_start_) {
      ByAddress& index = units_by_start_.emplace();
      for (const Dwarf_Die& unit : units()) {
        for_each_start(unit, kMaxStarts - index.size(),
                       [&](uint64_t start) { index.emplace(start, unit); });
      }
    }
    append_values(*units_by_start_, address, roots);
    std::ranges::sort(roots, {}, &Dwarf_Die::addr);
    const auto is_same = [](const Dwarf_Die& a, const Dwarf_Die& b) { return a.addr == b.addr; };
    roots.erase(std::unique(roots.begin(), roots.end(), is_same), roots.end());
  }
  std::vector<Dwarf_Die> found;
  for (const Dwarf_Die& unit : roots) append_values(starts_in(unit), address, found);
  std::erase_if(found, [&](Dwarf_Die function) {
    return debug_info_.is_discarded(function, address + moved_by_);
  });
  return found;
}

bool DwarfFunctions::lost_its_code(std::string_view symbol, uint64_t address) {
  Dwarf_Die unit;
  if (owner_of(address) || dwarf_addrdie(dwarf_, address - moved_by_, &unit) == nullptr)
    return false;
  // With LTO, the code is in a unit of its own.
  const bool is_lto = unit_file_of(unit) == "<artificial>";
  const auto entries = defined_as(symbol, is_lto ? std::nullopt : std::optional(unit));
  return !entries.empty() && std::ranges::none_of(entries, has_code);
}

}  // namespace flame::host::symbolize
