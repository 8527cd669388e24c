#include "host/profiling/symbolize/symbol_table.h"

#include <dwarf.h>

#include <algorithm>
#include <tuple>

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
  return {symbol.name, arch::arch_info(arch).code_at(symbol.entry.st_value), symbol.entry.st_size,
          static_cast<uint8_t>(GELF_ST_BIND(symbol.entry.st_info))};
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
  const auto segment = segment_of_type(code, PT_GNU_EH_FRAME);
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
  for (const ElfSymbol& symbol : static_symbols_of(file)) {
    const GElf_Sym& entry = symbol.entry;
    if (entry.st_shndx >= sections.size() || is_assembler_mark(symbol.name)) continue;
    if (!is_function(symbol) && GELF_ST_TYPE(entry.st_info) != STT_NOTYPE) continue;
    const FunctionSymbol function = to_function(symbol, file.identity().arch);
    const binaries::Section& section = sections[entry.st_shndx];
    if (!section.is_code() || !section.contains(function.address)) continue;
    has_locals |=
        function.binding == STB_LOCAL && GELF_ST_VISIBILITY(entry.st_other) == STV_DEFAULT;
    (function.bytes > 0 ? functions : labels).push_back(function);
  }
  if (has_locals) add_labels(files, file, labels, functions);
}

}  // namespace

size_t leading_underscores(std::string_view name) {
  if (name.starts_with("_Z") || name.starts_with("_R")) return 0;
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

}  // namespace flame::host::symbolize
