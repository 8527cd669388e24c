#include "host/profiling/symbolize/debug_info.h"

#include <algorithm>
#include <climits>
#include <cstring>
#include <filesystem>
#include <unordered_map>

#include "host/profiling/symbolize/elf_tables.h"
#include "host/profiling/symbolize/line_table.h"

namespace flame::host::symbolize {
namespace {

// Entries can share one list of ranges, and so a small file could name billions. A real file has
// far fewer than it has bytes.
constexpr size_t kRangesInAnyFile = 4 << 20;

bool may_enclose_code(int tag) {
  return tag == DW_TAG_lexical_block || tag == DW_TAG_namespace || tag == DW_TAG_module ||
         tag == DW_TAG_enumeration_type || is_class(tag);
}

// Opening the DWARF has already decompressed it.
std::span<const uint8_t> line_section_of(const binaries::ElfFile& file) {
  for (const binaries::Section& section : binaries::sections_of(file.elf())) {
    if (section.name == ".debug_line" || section.name == ".zdebug_line") return section.bytes();
  }
  return {};
}

// libdw opens whatever a unit names: a FIFO would never answer, and opening a device can act on it.
bool names_special_file(Dwarf_Die root) {
  Dwarf_Attribute attribute;
  const auto own_text = [&](unsigned name) {
    const char* text = dwarf_formstring(dwarf_attr(&root, name, &attribute));
    return std::filesystem::path(text != nullptr ? text : "");
  };
  const auto name =
      own_text(dwarf_hasattr(&root, DW_AT_dwo_name) != 0 ? DW_AT_dwo_name : DW_AT_GNU_dwo_name);
  if (name.empty()) return false;
  const std::filesystem::path path = own_text(DW_AT_comp_dir) / name;
  std::error_code error;
  return exists(path, error) && (!is_regular_file(path, error) || is_empty(path, error));
}

// With -gsplit-dwarf the functions are in a .dwo file, which libdw finds and checks by its id.
Dwarf_Die root_with_functions(Dwarf_Die root) {
  if (names_special_file(root)) return root;
  uint8_t type = 0;
  Dwarf_Die split{};
  dwarf_cu_info(root.cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr);
  return type == DW_UT_skeleton && split.addr != nullptr ? split : root;
}

// Empty where there is none.
std::string source_path(Dwarf_Die root, Dwarf_Files* files, size_t index) {
  const char* text = dwarf_filesrc(files, index, nullptr, nullptr);
  // Before DWARF 5 there is no file 0, and libdw calls it "???".
  if (text == nullptr || std::string_view(text) == "???") return {};
  const char* directory = text_of(root, DW_AT_comp_dir);
  if (directory != nullptr && strnlen(directory, PATH_MAX) == PATH_MAX) return {};
  const std::string prefix =
      directory != nullptr && *directory != '\0' ? std::string(directory) + "/" : "";
  const std::string path = text;
  return path.starts_with('/') || path.starts_with(prefix) ? path : prefix + path;
}

std::vector<std::string> source_files_of(Dwarf_Die root) {
  Dwarf_Files* files = nullptr;
  size_t count = 0;
  if (dwarf_getsrcfiles(&root, &files, &count) != 0) return {};
  std::vector<std::string> paths(count);
  for (size_t index = 0; index < count; ++index) paths[index] = source_path(root, files, index);
  return paths;
}

// Not dwarf_decl_file, which knows no file 0 and no split unit. With LTO or dwz the attribute lies
// in another unit, and counts in that one's table of files.
Definition definition_of(Dwarf_Die function) {
  Dwarf_Attribute attribute;
  Dwarf_Word index = 0;
  Dwarf_Die root;
  Dwarf_Files* files = nullptr;
  int line = 0;
  if (dwarf_formudata(dwarf_attr_integrate(&function, DW_AT_decl_file, &attribute), &index) != 0 ||
      dwarf_cu_info(attribute.cu, nullptr, nullptr, &root, nullptr, nullptr, nullptr, nullptr) !=
          0 ||
      dwarf_getsrcfiles(&root, &files, nullptr) != 0 || dwarf_decl_line(&function, &line) != 0) {
    return {};
  }
  return {source_path(root, files, index), static_cast<uint32_t>(line)};
}

}  // namespace

// Returns whether there were any. The linker leaves code that it discarded at address 0 or 1.
bool DebugInfo::add_live_ranges(Dwarf_Die entry, uint32_t index,
                                std::vector<AddressRange>& ranges) {
  const size_t count_before = ranges.size();
  Dwarf_Addr base = 0;
  Dwarf_Addr begin = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0;
       ranges_left_ > 0 && (next = dwarf_ranges(&entry, next, &base, &begin, &end)) > 0;
       --ranges_left_) {
    if (code_.find(begin)) ranges.push_back({begin, end, index});
  }
  return ranges.size() > count_before;
}

class DebugInfo::Unit {
 public:
  Unit(Dwarf_Die root, DebugInfo& whole) : whole_(whole), files_(source_files_of(root)) {
    const auto offset = number_of(root, DW_AT_stmt_list);
    if (offset && *offset < whole.line_section_.size())
      lines_ = LineTable(whole.line_section_.subspan(*offset), whole.code_);
    // An assembler measures functions before the RISC-V linker shrinks them. Symbols know better.
    if (dwarf_srclang(&root) == DW_LANG_Mips_Assembler) return;
    std::vector<AddressRange> ranges;
    add_functions(root_with_functions(root), 0, ranges);
    function_map_ = AddressMap(std::move(ranges));
  }

  std::vector<SourceFrame> frames_at(uint64_t address, FunctionNames& names,
                                     Definitions definitions) {
    std::optional<SourcePosition> position = lines_.find(address);
    std::vector<SourceFrame> frames;
    for (uint32_t index = innermost_scope(address); index != kNoScope;) {
      Scope& scope = scopes_[index];
      if (scope.name == nullptr) scope.name = &names.name_of(scope.entry);
      frames.push_back(make_frame(*scope.name, position, scope.caller != kNoScope));
      if (definitions == Definitions::kInclude)
        frames.back().definition = definition_of(scope.entry);
      position = scope.call_site;
      index = scope.caller;
    }
    if (frames.empty() && position) frames.push_back(make_frame("", position, false));
    std::ranges::reverse(frames);
    return frames;
  }

 private:
  static constexpr uint32_t kNoScope = UINT32_MAX;

  // A function, or one inlined call. It comes after its caller, and so wins in the map.
  struct Scope {
    Dwarf_Die entry;
    uint32_t caller = kNoScope;
    std::optional<SourcePosition> call_site;
    const std::string* name = nullptr;
  };

  static std::optional<SourcePosition> call_site_of(Dwarf_Die call) {
    const auto file = number_of(call, DW_AT_call_file);
    if (!file) return std::nullopt;
    return SourcePosition{static_cast<uint32_t>(*file),
                          static_cast<uint32_t>(number_of(call, DW_AT_call_line).value_or(0))};
  }

  // Also those inside another, even one that was discarded or is abstract, as lambdas are.
  void add_functions(Dwarf_Die parent, int depth, std::vector<AddressRange>& ranges) {
    if (depth > kMaxEntryDepth) return;
    for_each_child(parent, [&](Dwarf_Die& child) {
      const int tag = dwarf_tag(&child);
      if (tag == DW_TAG_subprogram && whole_.add_live_ranges(child, scopes_.size(), ranges)) {
        scopes_.push_back({child});
      }
      if (tag == DW_TAG_subprogram || may_enclose_code(tag))
        add_functions(child, depth + 1, ranges);
    });
  }

  void add_calls(Dwarf_Die parent, uint32_t caller, int depth, std::vector<AddressRange>& ranges) {
    if (depth > kMaxEntryDepth) return;
    for_each_child(parent, [&](Dwarf_Die& child) {
      const int tag = dwarf_tag(&child);
      if (tag == DW_TAG_inlined_subroutine) {
        const auto index = static_cast<uint32_t>(scopes_.size());
        whole_.add_live_ranges(child, index, ranges);
        scopes_.push_back({child, caller, call_site_of(child)});
        add_calls(child, index, depth + 1, ranges);
      } else if (may_enclose_code(tag)) {
        add_calls(child, caller, depth + 1, ranges);
      }
    });
  }

  // Inlined calls are most of a C++ unit, and few of its functions are ever sampled.
  uint32_t innermost_scope(uint64_t address) {
    const std::optional<uint32_t> function = function_map_.find(address);
    if (!function) return kNoScope;
    const auto [calls, is_new] = calls_by_function_.try_emplace(*function);
    if (is_new) {
      std::vector<AddressRange> ranges;
      add_calls(scopes_[*function].entry, *function, 0, ranges);
      calls->second = AddressMap(std::move(ranges));
    }
    return calls->second.find(address).value_or(*function);
  }

  SourceFrame make_frame(const std::string& function, std::optional<SourcePosition> position,
                         bool inlined) const {
    if (!position || position->file >= files_.size()) return {function, "", 0, inlined};
    return {function, files_[position->file], position->line, inlined};
  }

  DebugInfo& whole_;
  std::vector<std::string> files_;
  LineTable lines_;
  std::vector<Scope> scopes_;
  AddressMap function_map_;
  std::unordered_map<uint32_t, AddressMap> calls_by_function_;
};

DebugInfo::DebugInfo(const binaries::ElfFile& file)
    : code_(code_ranges_of(file)), ranges_left_(kRangesInAnyFile + file.image().size()) {
  std::vector<AddressRange> ranges;
  Dwarf_CU* unit = nullptr;
  Dwarf_Die root;
  while (dwarf_get_units(file.dwarf(), unit, &unit, nullptr, nullptr, &root, nullptr) == 0) {
    if (root.addr != nullptr && add_live_ranges(root, unit_roots_.size(), ranges)) {
      unit_roots_.push_back(root);
    }
  }
  // Many units may claim one inline function: the linker kept the first one's copy.
  std::ranges::reverse(ranges);
  unit_map_ = AddressMap::innermost(std::move(ranges));
  units_.resize(unit_roots_.size());
  line_section_ = line_section_of(file);
}

DebugInfo::~DebugInfo() = default;

std::vector<SourceFrame> DebugInfo::frames_at(uint64_t address, Definitions definitions) {
  const auto index = unit_map_.find(address);
  if (!index) return {};
  std::unique_ptr<Unit>& unit = units_[*index];
  if (!unit) unit = std::make_unique<Unit>(unit_roots_[*index], *this);
  return unit->frames_at(address, names_, definitions);
}

}  // namespace flame::host::symbolize
