#include "host/profiling/symbolize/debug_info.h"

#include <algorithm>
#include <climits>
#include <cstring>
#include <unordered_map>
#include <utility>

#include "host/profiling/binaries/split_dwarf.h"
#include "host/profiling/symbolize/elf_tables.h"

namespace flame::host::symbolize {
namespace {

// Entries can share one list of ranges, and so a small file could name billions. A real file has
// far fewer than it has bytes.
constexpr size_t kRangesInAnyFile = 4 << 20;

bool has_members(int tag) {
  return tag == DW_TAG_enumeration_type || is_class(tag);
}

bool may_enclose_code(int tag) {
  return tag == DW_TAG_lexical_block || tag == DW_TAG_namespace || tag == DW_TAG_module ||
         has_members(tag);
}

// The executable sections; a debug file knows them too.
AddressMap linked_code_of(const binaries::ElfFile& file) {
  std::vector<AddressRange> ranges;
  for (const binaries::Section& section : binaries::sections_of(file.elf())) {
    const uint64_t begin = section.header.sh_addr - file.moved_by();
    if (section.is_code()) ranges.push_back({begin, begin + section.header.sh_size});
  }
  return AddressMap(std::move(ranges));
}

bool any_overlap(std::vector<AddressRange> ranges) {
  std::ranges::sort(ranges, {}, &AddressRange::begin);
  return std::ranges::adjacent_find(ranges, [](const AddressRange& one, const AddressRange& next) {
           return next.begin < one.end;
         }) != ranges.end();
}

// As perf inject --jit writes it, with no addresses of its own.
bool has_only_lines(Dwarf_Die root) {
  return dwarf_hasattr(&root, DW_AT_low_pc) == 0 && dwarf_hasattr(&root, DW_AT_ranges) == 0;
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

}  // namespace

// Empty if the unit has none in this file.
std::string_view DebugInfo::line_program_of(Dwarf_Die root) const {
  const auto offset = number_of(root, DW_AT_stmt_list);
  const bool is_here = dwarf_cu_getdwarf(root.cu) == file_.dwarf();
  return offset && is_here && *offset < line_section_.size() ? line_section_.substr(*offset) : "";
}

// Null if the unit has none.
Dwarf_Files* DebugInfo::file_table_of(Dwarf_Die root) const {
  const HiddenLineRows hidden(line_program_of(root));
  Dwarf_Files* files = nullptr;
  return dwarf_getsrcfiles(&root, &files, nullptr) == 0 ? files : nullptr;
}

// Not dwarf_decl_file, which knows no file 0 and no split unit. With LTO or dwz the attribute lies
// in another unit, and counts in that one's table of files. A split unit's table is its skeleton's.
Definition DebugInfo::definition_of(Dwarf_Die function) {
  Dwarf_Attribute attribute;
  Dwarf_Word index = 0;
  if (dwarf_formudata(dwarf_attr_integrate(&function, DW_AT_decl_file, &attribute), &index) != 0) {
    return {};
  }
  const auto skeleton = skeletons_.find(attribute.cu);
  Dwarf_CU* unit = skeleton != skeletons_.end() ? skeleton->second : attribute.cu;
  Dwarf_Die root;
  int line = 0;
  if (dwarf_cu_info(unit, nullptr, nullptr, &root, nullptr, nullptr, nullptr, nullptr) != 0 ||
      dwarf_decl_line(&function, &line) != 0) {
    return {};
  }
  Dwarf_Files* files = file_table_of(root);
  if (files == nullptr) return {};
  return {source_path(root, files, index), static_cast<uint32_t>(line)};
}

// Returns whether there were any. The linker leaves code that it discarded at 0, 1, -1 or -2.
bool DebugInfo::add_live_ranges(Dwarf_Die entry, uint32_t index, std::vector<AddressRange>& ranges,
                                const std::optional<SplitRanges>& split) {
  const size_t count_before = ranges.size();
  if (split) {
    for (const AddressRange& range : split->ranges_of(entry, ranges_left_)) {
      if (code_.find(range.begin)) ranges.push_back({range.begin, range.end, index});
    }
    return ranges.size() > count_before;
  }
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

// Whether the symbol table has this function, or a clone or part of it, at that address.
bool DebugInfo::has_symbol(Dwarf_Die function, uint64_t address) {
  if (!symbols_) {
    symbols_.emplace();
    const arch::ArchInfo& arch = arch::arch_info(file_.identity().arch);
    for (const auto& [name, entry] : static_symbols_of(file_)) {
      if (GELF_ST_TYPE(entry.st_info) != STT_FUNC) continue;
      symbols_->emplace(arch.code_at(entry.st_value) - file_.moved_by(), name);
    }
  }
  const char* name = text_of(function, DW_AT_linkage_name);
  if (name == nullptr) name = text_of(function, DW_AT_name);
  if (name == nullptr) return false;
  // GCC gives a static C++ function no linkage name.
  const std::string mangled_part = std::to_string(std::strlen(name)) + name;
  constexpr int kMaxAliases = 64;
  auto symbol = symbols_->lower_bound(address);
  for (int left = kMaxAliases; left > 0 && symbol != symbols_->end(); --left, ++symbol) {
    if (symbol->first != address) break;
    const std::string_view plain = symbol->second.substr(0, symbol->second.find('.'));
    if (plain == name || plain.find(mangled_part) != std::string_view::npos) return true;
  }
  return false;
}

class DebugInfo::Unit {
 public:
  Unit(Dwarf_Die root, DebugInfo& whole)
      : whole_(whole),
        root_(root),
        files_(whole.file_table_of(root)),
        lines_(whole.line_program_of(root), whole.code_) {
    // An assembler measures functions before the RISC-V linker shrinks them. Symbols know better.
    if (dwarf_srclang(&root) == DW_LANG_Mips_Assembler) return;
    add_functions(root_with_functions(root), 0, /*puts_off_types=*/true);
    if (!any_overlap(function_ranges_)) outside_types_ = AddressMap(function_ranges_);
  }

  const LineTable& lines() const { return lines_; }
  bool has_proven_function_at(uint64_t address) {
    return all_functions().proven.find(address).has_value();
  }

  std::vector<SourceFrame> frames_at(uint64_t address, FunctionNames& names) {
    std::optional<SourcePosition> position = lines_.find(address);
    std::vector<SourceFrame> frames;
    for (uint32_t index = innermost_scope(address); index != kNoScope;) {
      Scope& scope = scopes_[index];
      if (scope.name == nullptr) scope.name = &names.name_of(scope.entry);
      frames.push_back(make_frame(*scope.name, position, scope.caller != kNoScope));
      position = scope.call_site;
      index = scope.caller;
    }
    if (frames.empty() && position) frames.push_back(make_frame("", position, false));
    std::ranges::reverse(frames);
    return frames;
  }

  std::vector<Dwarf_Die> entries_at(uint64_t address) {
    std::vector<Dwarf_Die> entries;
    for (uint32_t at = innermost_scope(address); at != kNoScope; at = scopes_[at].caller)
      entries.push_back(scopes_[at].entry);
    std::ranges::reverse(entries);
    return entries;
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

  struct Functions {
    AddressMap all;
    AddressMap proven;  // Those that have a symbol; only where functions overlap.
  };

  static std::optional<SourcePosition> call_site_of(Dwarf_Die call) {
    const auto file = number_of(call, DW_AT_call_file);
    if (!file) return std::nullopt;
    return SourcePosition{static_cast<uint32_t>(*file),
                          static_cast<uint32_t>(number_of(call, DW_AT_call_line).value_or(0))};
  }

  Dwarf_Die root_with_functions(Dwarf_Die root) {
    const std::optional<uint64_t> id = binaries::dwo_id_of(root);
    if (id) split_units_ = whole_.file_.split_dwarf().open(*id);
    if (!split_units_) return root;
    split_ranges_.emplace(root, whole_.split_tables_, split_units_->sections());
    const Dwarf_Die split_root = split_units_->roots().at(*id);
    whole_.skeletons_[split_root.cu] = root.cu;
    return split_root;
  }

  // Also those inside another, even one that was discarded or is abstract, as lambdas are.
  void add_functions(Dwarf_Die parent, int depth, bool puts_off_types) {
    if (depth > kMaxEntryDepth) return;
    for_each_child(parent, [&](Dwarf_Die& child) {
      const int tag = dwarf_tag(&child);
      if (tag == DW_TAG_subprogram) {
        if (has_code(child) &&
            whole_.add_live_ranges(child, scopes_.size(), function_ranges_, split_ranges_)) {
          scopes_.push_back({child});
        }
        add_functions(child, depth + 1, /*puts_off_types=*/false);
      } else if (puts_off_types && has_members(tag)) {
        unread_types_.push_back(child);
      } else if (may_enclose_code(tag)) {
        add_functions(child, depth + 1, puts_off_types);
      }
    });
  }

  const Functions& all_functions() {
    if (functions_) return *functions_;
    for (const Dwarf_Die& type : std::exchange(unread_types_, {}))
      add_functions(type, 0, /*puts_off_types=*/false);
    std::vector<AddressRange> ranges = std::move(function_ranges_);
    Functions& functions = functions_.emplace(Functions{AddressMap(ranges)});
    if (!any_overlap(ranges)) return functions;
    // gold leaves a discarded function at its offset in its section, where there may be real code.
    std::erase_if(ranges, [&](const AddressRange& range) {
      return !whole_.has_symbol(scopes_[range.index].entry, range.begin);
    });
    functions.proven = AddressMap(std::move(ranges));
    return functions;
  }

  // Types are most of a unit's entries, and in C and C++ they seldom hold more than declarations.
  std::optional<uint32_t> function_at(uint64_t address) {
    const std::optional<uint32_t> outside = outside_types_.find(address);
    if (outside && !lines_.is_in_discarded(address)) return outside;
    const std::optional<uint32_t> proven = all_functions().proven.find(address);
    return proven ? proven : all_functions().all.find(address);
  }

  void add_calls(Dwarf_Die parent, uint32_t caller, int depth, std::vector<AddressRange>& ranges) {
    if (depth > kMaxEntryDepth) return;
    for_each_child(parent, [&](Dwarf_Die& child) {
      const int tag = dwarf_tag(&child);
      if (tag == DW_TAG_inlined_subroutine) {
        const auto index = static_cast<uint32_t>(scopes_.size());
        whole_.add_live_ranges(child, index, ranges, split_ranges_);
        scopes_.push_back({child, caller, call_site_of(child)});
        add_calls(child, index, depth + 1, ranges);
      } else if (may_enclose_code(tag)) {
        add_calls(child, caller, depth + 1, ranges);
      }
    });
  }

  // Inlined calls are most of a C++ unit, and few of its functions are ever sampled.
  uint32_t innermost_scope(uint64_t address) {
    const std::optional<uint32_t> function = function_at(address);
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
    if (!position || dwarf_filesrc(files_, position->file, nullptr, nullptr) == nullptr)
      return {function, "", 0, inlined};
    return {function, source_path(root_, files_, position->file), position->line, inlined};
  }

  DebugInfo& whole_;
  std::unique_ptr<binaries::SplitUnits> split_units_;
  std::optional<SplitRanges> split_ranges_;
  Dwarf_Die root_;
  Dwarf_Files* files_;
  LineTable lines_;
  std::vector<Scope> scopes_;
  std::vector<AddressRange> function_ranges_;
  std::vector<Dwarf_Die> unread_types_;
  AddressMap outside_types_;  // Empty where those functions overlap.
  std::optional<Functions> functions_;
  std::unordered_map<uint32_t, AddressMap> calls_by_function_;
};

DebugInfo::DebugInfo(const binaries::ElfFile& file)
    : file_(file),
      code_(linked_code_of(file)),
      ranges_left_(kRangesInAnyFile + file.image().size()) {
  Dwarf* dwarf = file.dwarf();
  line_section_ = binaries::debug_section(file.elf(), "line");
  split_tables_ = {binaries::debug_section(file.elf(), "addr"),
                   binaries::debug_section(file.elf(), "ranges")};
  Dwarf_CU* unit = nullptr;
  Dwarf_Die root{};
  size_t unit_count = 0;
  for (; dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &root, nullptr) == 0; ++unit_count) {
    if (root.addr != nullptr && add_live_ranges(root, unit_roots_.size(), unit_ranges_)) {
      unit_indexes_.emplace(root.cu, unit_roots_.size());
      unit_roots_.push_back(root);
    }
  }
  if (unit_count == 1 && root.addr != nullptr && has_only_lines(root)) {
    unit_roots_ = {root};
    unit_ranges_ = LineTable(line_program_of(root), code_).ranges(0);
  }
  // Many units may claim one inline function: the linker kept the first one's copy.
  unit_map_ = AddressMap::innermost({unit_ranges_.rbegin(), unit_ranges_.rend()});
  units_.resize(unit_roots_.size());
}

DebugInfo::~DebugInfo() = default;

DebugInfo::Unit& DebugInfo::unit(uint32_t index) {
  if (!units_[index]) units_[index] = std::make_unique<Unit>(unit_roots_[index], *this);
  return *units_[index];
}

// With gold, a unit can claim an address for a function that was discarded. Its lines tell, since
// their sequence starts where the section did, at 0.
DebugInfo::Unit* DebugInfo::unit_at(uint64_t address) {
  const auto index = unit_map_.find(address);
  if (!index) return nullptr;
  const LineTable& lines = unit(*index).lines();
  if (!lines.is_in_discarded(address) || lines.find(address)) return &unit(*index);
  for (const AddressRange& range : unit_ranges_) {
    if (range.begin <= address && address < range.end && unit(range.index).lines().find(address)) {
      return &unit(range.index);
    }
  }
  return nullptr;
}

std::vector<SourceFrame> DebugInfo::frames_at(uint64_t link_address) {
  const uint64_t address = link_address - file_.moved_by();
  Unit* found = unit_at(address);
  return found ? found->frames_at(address, names_) : std::vector<SourceFrame>();
}

std::vector<Dwarf_Die> DebugInfo::entries_at(uint64_t link_address) {
  const uint64_t address = link_address - file_.moved_by();
  Unit* found = unit_at(address);
  return found ? found->entries_at(address) : std::vector<Dwarf_Die>();
}

// A static function that gold folded has no symbol either, but it has lines of its own there.
bool DebugInfo::is_discarded(Dwarf_Die function, uint64_t link_address) {
  const uint64_t address = link_address - file_.moved_by();
  const auto skeleton = skeletons_.find(function.cu);
  const auto index =
      unit_indexes_.find(skeleton != skeletons_.end() ? skeleton->second : function.cu);
  if (index == unit_indexes_.end()) return true;
  Unit& own = unit(index->second);
  return own.lines().is_in_discarded(address) && !has_symbol(function, address) &&
         own.lines().sequences_at(address) <= (own.has_proven_function_at(address) ? 1 : 0);
}

bool DebugInfo::lacks_split_dwarf(uint64_t link_address) const {
  const auto index = unit_map_.find(link_address - file_.moved_by());
  if (!index) return false;
  Dwarf_Die root = unit_roots_[*index];
  const std::optional<uint64_t> id = binaries::dwo_id_of(root);
  // Clang's -fsplit-dwarf-inlining keeps the inlined calls in the skeleton.
  return id && file_.split_dwarf().is_missing(*id) && dwarf_haschildren(&root) == 0;
}

}  // namespace flame::host::symbolize
