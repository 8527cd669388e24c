#include "host/profiling/symbolize/symbol_table.h"

#include <dwarf.h>

#include <algorithm>
#include <tuple>

#include "host/profiling/symbolize/demangle.h"
#include "host/profiling/symbolize/elf_tables.h"

namespace flame::host::symbolize {
namespace {

// A longer range after a label more likely holds code whose symbols were stripped.
constexpr uint64_t kMaxLabelBytes = 4096;

bool is_function(const ElfSymbol& symbol) {
  const int type = GELF_ST_TYPE(symbol.entry.st_info);
  return (type == STT_FUNC || type == STT_GNU_IFUNC) && symbol.entry.st_shndx != SHN_UNDEF;
}

bool is_assembler_mark(std::string_view name) {
  return name.empty() || name.starts_with("$x") || name.starts_with("$d") ||
         name.starts_with("$a") || name.starts_with("$t") || name.starts_with(".L");
}

FunctionSymbol to_function(const ElfSymbol& symbol, arch::Arch arch) {
  const GElf_Sym& entry = symbol.entry;
  const uint64_t address = arch::arch_info(arch).code_at(entry.st_value);
  return {.name = symbol.name,
          .address = address,
          .bytes = entry.st_size,
          .binding = static_cast<uint8_t>(GELF_ST_BIND(entry.st_info)),
          .is_thumb = arch::arch_info(arch).has_thumb && address != entry.st_value,
          .is_sized_function = GELF_ST_TYPE(entry.st_info) == STT_FUNC && entry.st_size > 0};
}

// Link-time optimization merges files, and numbers the static functions whose names then clash:
// "lto_priv.1" for helper.lto_priv.1.cold, and "7" for helper.7. Empty for other symbols.
std::string_view clash_number(std::string_view name) {
  const std::string_view suffix = name.substr(std::min(stem_of(name).size() + 1, name.size()));
  for (const std::string_view mark : {"lto_priv.", "llvm.", ""}) {
    if (!suffix.starts_with(mark)) continue;
    const size_t end = std::min(suffix.find_first_not_of("0123456789", mark.size()), suffix.size());
    if (end > mark.size()) return suffix.substr(0, end);
  }
  return {};
}

// Lowest for malloc rather than __libc_malloc, strchr rather than the weak index, open rather than
// open64.
auto obscurity(const FunctionSymbol& symbol) {
  return std::tuple(leading_underscores(symbol.name), symbol.binding == STB_LOCAL,
                    symbol.binding == STB_WEAK, symbol.name.size(), symbol.name);
}

// Where .eh_frame_hdr says that functions begin, whether they have symbols or not.
std::vector<uint64_t> unwind_table_starts(const binaries::ElfFile& code) {
  constexpr uint32_t kUsualHeader = 1 | (DW_EH_PE_pcrel | DW_EH_PE_sdata4) << 8 |
                                    DW_EH_PE_udata4 << 16 |
                                    (DW_EH_PE_datarel | DW_EH_PE_sdata4) << 24;
  const auto segment = binaries::segment_of_type(code.elf(), PT_GNU_EH_FRAME);
  if (!segment) return {};
  const auto table = code.bytes_at(segment->p_vaddr);
  if (value_at<uint32_t>(table, 0) != kUsualHeader) return {};
  std::vector<uint64_t> starts(std::min<uint64_t>(value_at<uint32_t>(table, 8), table.size() / 8));
  for (size_t index = 0; index < starts.size(); ++index) {
    starts[index] = segment->p_vaddr + value_at<int32_t>(table, 12 + index * 8);
  }
  return starts;
}

// Assembly often leaves a symbol's size 0. Such a label is taken to reach the next symbol, unwind
// table entry or section end, but only in a table that has kept its local functions.
void add_labels(const binaries::BinaryFiles& files, const binaries::ElfFile& file,
                const std::vector<FunctionSymbol>& labels, std::vector<FunctionSymbol>& functions) {
  std::vector<uint64_t> limits =
      files.code ? unwind_table_starts(*files.code) : std::vector<uint64_t>();
  std::vector<AddressRange> sized;
  for (const FunctionSymbol& function : functions) {
    limits.push_back(function.address);
    sized.push_back({function.address, function.address + function.bytes});
  }
  for (const FunctionSymbol& label : labels) limits.push_back(label.address);
  for (const binaries::Section& section : binaries::sections_of(file.elf())) {
    if (section.is_code()) limits.push_back(section.header.sh_addr + section.header.sh_size);
  }
  std::ranges::sort(limits);
  const AddressMap covered(std::move(sized));
  for (FunctionSymbol label : labels) {
    const auto limit = std::ranges::upper_bound(limits, label.address);
    if (limit == limits.end() || covered.find(label.address)) continue;
    label.bytes = *limit - label.address;
    if (label.bytes <= kMaxLabelBytes) functions.push_back(label);
  }
}

void add_static_symbols(const binaries::BinaryFiles& files, const binaries::ElfFile& file,
                        std::vector<FunctionSymbol>& functions) {
  const std::vector<binaries::Section> sections = binaries::sections_of(file.elf());
  std::vector<FunctionSymbol> labels;
  bool has_locals = false;
  std::string_view source;
  uint32_t source_number = 0;
  std::unordered_map<std::string_view, uint32_t> sources_named;
  for (const ElfSymbol& symbol : static_symbols_of(file)) {
    const GElf_Sym& entry = symbol.entry;
    if (GELF_ST_TYPE(entry.st_info) == STT_FILE) {
      // gold puts the symbols that it has made local after the last file's, which is this one.
      source = symbol.name == "crtstuff.c" ? "" : symbol.name;
      source_number = ++sources_named[source];
    }
    if (entry.st_shndx >= sections.size() || is_assembler_mark(symbol.name)) continue;
    if (!is_function(symbol) && GELF_ST_TYPE(entry.st_info) != STT_NOTYPE) continue;
    FunctionSymbol function = to_function(symbol, file.identity().arch);
    const binaries::Section& section = sections[entry.st_shndx];
    if (!section.is_code() || !section.contains(function.address)) continue;
    if (function.binding == STB_LOCAL && GELF_ST_VISIBILITY(entry.st_other) == STV_DEFAULT) {
      has_locals = true;
      function.file = source;
      function.file_number = source_number;
    }
    (function.bytes > 0 ? functions : labels).push_back(function);
  }
  if (has_locals) add_labels(files, file, labels, functions);
}

}  // namespace

size_t leading_underscores(std::string_view name) {
  if (is_mangled(name)) return 0;
  return std::min(name.find_first_not_of('_'), name.size());
}

SymbolTable::SymbolTable(const binaries::BinaryFiles& files) {
  if (files.code) {
    for (const ElfSymbol& symbol : DynamicTables(*files.code).symbols()) {
      if (is_function(symbol) && symbol.entry.st_size > 0 && !symbol.name.empty()) {
        symbols_.push_back(to_function(symbol, files.code->identity().arch));
      }
    }
  }
  const auto file = std::ranges::find_if(files.all, &binaries::ElfFile::has_symbol_table);
  if (file != files.all.end()) add_static_symbols(files, **file, symbols_);

  // The map lets the last win: the inner of nested symbols, and the best known of aliases.
  std::ranges::sort(symbols_, [](const FunctionSymbol& a, const FunctionSymbol& b) {
    if (a.address != b.address) return a.address < b.address;
    return a.bytes != b.bytes ? a.bytes > b.bytes : obscurity(a) > obscurity(b);
  });
  std::vector<AddressRange> ranges;
  ranges.reserve(symbols_.size());
  for (const FunctionSymbol& symbol : symbols_) {
    ranges.push_back(
        {symbol.address, symbol.address + symbol.bytes, static_cast<uint32_t>(ranges.size())});
  }
  map_ = AddressMap(std::move(ranges));
}

const FunctionSymbol* SymbolTable::find(uint64_t address) const {
  const auto index = map_.find(address);
  return index ? &symbols_[*index] : nullptr;
}

std::span<const FunctionSymbol> SymbolTable::aliases_of(const FunctionSymbol& symbol) const {
  const auto extent = [](const FunctionSymbol& s) { return std::pair(s.address, ~s.bytes); };
  return {std::ranges::lower_bound(symbols_, extent(symbol), {}, extent),
          std::ranges::upper_bound(symbols_, extent(symbol), {}, extent)};
}

// A clone or a part is a local symbol even if its function is global.
bool SymbolTable::is_static(const FunctionSymbol& symbol) {
  if (is_mangled(symbol.name)) return has_internal_linkage(symbol.name);
  if (!clash_number(symbol.name).empty()) return true;
  const std::string_view stem = stem_of(symbol.name);
  if (symbol.file.empty() || stem == symbol.name) return !symbol.file.empty();
  if (files_by_c_name_.empty()) {
    for (const FunctionSymbol& other : symbols_) {
      if (!is_mangled(other.name)) files_by_c_name_.emplace(other.name, other.file);
    }
  }
  const auto [begin, end] = files_by_c_name_.equal_range(stem);
  const auto is_in = [&, first = begin, last = end](std::string_view file) {
    return std::any_of(first, last, [&](const auto& entry) { return entry.second == file; });
  };
  return is_in(symbol.file) || !is_in("");
}

const Definition& SymbolTable::definition_of(const FunctionSymbol& symbol) {
  const auto [known, is_new] = definitions_.try_emplace(&symbol);
  Definition& definition = known->second;
  if (!is_new) return definition;
  definition.parameters = demangled_parameters(symbol.name);
  definition.is_local = is_static(symbol);
  if (!definition.is_local) return definition;
  if (const std::string_view number = clash_number(symbol.name); !number.empty()) {
    definition.file = "." + std::string(number);
  } else if (!symbol.file.empty() && symbol.file != "<artificial>") {
    definition.file = symbol.file;
    if (symbol.file_number > 1) definition.file += " #" + std::to_string(symbol.file_number);
  }
  return definition;
}

}  // namespace flame::host::symbolize
