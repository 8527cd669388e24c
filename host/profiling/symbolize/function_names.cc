#include "host/profiling/symbolize/function_names.h"

#include <algorithm>
#include <string_view>

#include "host/profiling/symbolize/demangle.h"

namespace flame::host::symbolize {
namespace {

constexpr int kMaxNameDepth = 32;

bool is_in_c_unit(Dwarf_Die entry) {
  Dwarf_Die unit;
  if (dwarf_diecu(&entry, &unit, nullptr, nullptr) == nullptr) return false;
  const int language = dwarf_srclang(&unit);
  return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
         language == DW_LANG_C11;
}

bool is_lambda_class(Dwarf_Die entry) {
  if (dwarf_diename(&entry) != nullptr) return false;
  bool has_call_operator = false;
  for_each_child(entry, [&](Dwarf_Die member) {
    const char* name = dwarf_diename(&member);
    has_call_operator |= name != nullptr && std::string_view(name).starts_with("operator()");
  });
  return has_call_operator;
}

}  // namespace

std::optional<Dwarf_Die> referenced_by(Dwarf_Die entry, unsigned attribute) {
  Dwarf_Attribute link;
  Dwarf_Die target;
  if (dwarf_formref_die(dwarf_attr(&entry, attribute, &link), &target) == nullptr)
    return std::nullopt;
  return target;
}

Dwarf_Die declaration_of(Dwarf_Die entry) {
  for (int hop = 0; hop < kMaxNameDepth; ++hop) {
    std::optional<Dwarf_Die> target = referenced_by(entry, DW_AT_abstract_origin);
    if (!target) target = referenced_by(entry, DW_AT_specification);
    if (!target) break;
    entry = *target;
  }
  return entry;
}

const char* linkage_name_of(Dwarf_Die entry) {
  const char* name = text_of(entry, DW_AT_linkage_name);
  return name != nullptr ? name : text_of(entry, DW_AT_MIPS_linkage_name);
}

const std::string& FunctionNames::name_of(Dwarf_Die function) {
  // Each inlined call has an entry of its own; they share their origin's name.
  if (dwarf_tag(&function) == DW_TAG_inlined_subroutine)
    function = referenced_by(function, DW_AT_abstract_origin).value_or(function);
  return qualified_name(function, 0);
}

const std::string& FunctionNames::qualified_name(Dwarf_Die entry, int depth) {
  const auto [slot, is_new] = names_.try_emplace(entry.addr);
  std::string& name = slot->second;  // Unlike the iterator, this survives a rehash.
  if (is_new && depth < kMaxNameDepth) name = compose_name(entry, depth);
  return name;
}

std::string FunctionNames::compose_name(Dwarf_Die entry, int depth) {
  const int tag = dwarf_tag(&entry);
  if (const char* symbol = tag == DW_TAG_subprogram ? linkage_name_of(entry) : nullptr) {
    if (auto name = demangle(symbol)) return std::move(*name);
  }
  const Dwarf_Die declaration = declaration_of(entry);
  const Nesting nesting = is_in_c_unit(declaration) ? Nesting() : nesting_of(declaration);
  std::string name;
  if (const char* own_name = text_of(entry, DW_AT_name)) {
    name = own_name;
  } else if (tag == DW_TAG_namespace) {
    name = "(anonymous namespace)";
  } else if (nesting.lambda_number > 0) {
    name = "{lambda#" + std::to_string(nesting.lambda_number) + "}";
  } else if (is_class(tag)) {
    name = "{unnamed type}";
  }
  if (name.empty() || nesting.parent.addr == nullptr) return name;
  const std::string& scope = qualified_name(nesting.parent, depth + 1);
  return scope.empty() ? name : scope + "::" + name;
}

FunctionNames::Nesting FunctionNames::nesting_of(Dwarf_Die entry) {
  const auto [unit, is_new] = nestings_by_unit_.try_emplace(entry.cu);
  if (Dwarf_Die root; is_new && dwarf_diecu(&entry, &root, nullptr, nullptr) != nullptr) {
    index_members(root, {}, 0, unit->second);
  }
  const auto found = unit->second.find(entry.addr);
  return found == unit->second.end() ? Nesting() : found->second;
}

void FunctionNames::index_members(Dwarf_Die scope, Dwarf_Die parent, int depth,
                                  Nestings& nestings) {
  std::vector<Dwarf_Die> lambdas;
  index_scope(scope, parent, depth, nestings, lambdas);
  std::ranges::stable_sort(lambdas, {}, [](Dwarf_Die lambda) {
    return std::pair(number_of(lambda, DW_AT_decl_line), number_of(lambda, DW_AT_decl_column));
  });
  uint32_t number = 0;
  for (const Dwarf_Die& lambda : lambdas) nestings[lambda.addr].lambda_number = ++number;
}

void FunctionNames::index_scope(Dwarf_Die scope, Dwarf_Die parent, int depth, Nestings& nestings,
                                std::vector<Dwarf_Die>& lambdas) {
  if (depth > kMaxEntryDepth) return;
  for_each_child(scope, [&](Dwarf_Die& child) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_lexical_block) index_scope(child, parent, depth + 1, nestings, lambdas);
    if (tag == DW_TAG_enumeration_type && parent.addr != nullptr)
      nestings[child.addr].parent = parent;
    if (tag != DW_TAG_namespace && tag != DW_TAG_subprogram && !is_class(tag)) return;
    // Most of a C++ unit is member functions that have linkage names, and so need no entry here.
    if (parent.addr != nullptr && dwarf_hasattr(&child, DW_AT_linkage_name) == 0) {
      nestings[child.addr].parent = parent;
    }
    if (is_class(tag) && is_lambda_class(child)) lambdas.push_back(child);
    index_members(child, child, depth + 1, nestings);
  });
}

}  // namespace flame::host::symbolize
