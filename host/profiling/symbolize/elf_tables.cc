#include "host/profiling/symbolize/elf_tables.h"

#include <algorithm>

namespace flame::host::symbolize {
namespace {

std::string_view name_at(std::span<const uint8_t> strings, uint64_t offset) {
  if (offset >= strings.size()) return {};
  const char* text = reinterpret_cast<const char*>(strings.data()) + offset;
  const std::string_view name(text, ::strnlen(text, strings.size() - offset));
  return name.substr(0, name.find('@'));
}

std::vector<ElfSymbol> read_symbols(Elf_Data* data, uint64_t max_count,
                                    std::span<const uint8_t> strings) {
  std::vector<ElfSymbol> symbols;
  GElf_Sym entry;
  while (symbols.size() < max_count && gelf_getsym(data, symbols.size(), &entry) != nullptr) {
    symbols.push_back({name_at(strings, entry.st_name), entry});
  }
  return symbols;
}

// The table gives no count: the last symbol ends the chain of the highest bucket.
uint64_t count_from_gnu_hash(std::span<const uint8_t> table, uint64_t word_bytes) {
  const auto word = [&](uint64_t index) -> uint64_t {
    return value_at<uint32_t>(table, index * 4);
  };
  const uint64_t words = table.size() / 4;
  const uint64_t first_hashed = word(1);
  const uint64_t buckets = 4 + word(2) * word_bytes / 4;
  const uint64_t chains = buckets + word(0);
  if (chains > words) return 0;
  uint64_t last = 0;
  for (uint64_t bucket = buckets; bucket < chains; ++bucket) last = std::max(last, word(bucket));
  if (last < first_hashed) return 0;
  for (uint64_t link = chains + last - first_hashed; link < words; ++link, ++last) {
    if ((word(link) & 1) != 0) return last + 1;
  }
  return 0;
}

}  // namespace

std::vector<ElfSymbol> static_symbols_of(const binaries::ElfFile& file) {
  for (const binaries::Section& section : binaries::sections_of(file.elf())) {
    if (section.header.sh_type != SHT_SYMTAB) continue;
    const binaries::Section strings{.handle = elf_getscn(file.elf(), section.header.sh_link)};
    return read_symbols(elf_getdata(section.handle, nullptr), INT32_MAX, strings.bytes());
  }
  return {};
}

std::vector<GElf_Rela> relocations_in(Elf_Data* data) {
  std::vector<GElf_Rela> relocations;
  for (GElf_Rela entry; gelf_getrela(data, relocations.size(), &entry) != nullptr;) {
    relocations.push_back(entry);
  }
  for (GElf_Rel entry; gelf_getrel(data, relocations.size(), &entry) != nullptr;) {
    relocations.push_back({entry.r_offset, entry.r_info, 0});
  }
  return relocations;
}

DynamicTables::DynamicTables(const binaries::ElfFile& file) : file_(file) {
  const auto segment = binaries::segment_of_type(file.elf(), PT_DYNAMIC);
  if (!segment) return;
  Elf_Data* data = entries(file.bytes_at(segment->p_vaddr), segment->p_filesz, ELF_T_DYN);
  GElf_Dyn entry;
  for (int index = 0; gelf_getdyn(data, index, &entry) != nullptr && entry.d_tag != DT_NULL;
       ++index) {
    values_.emplace(entry.d_tag, entry.d_un.d_val);
  }
  symbols_ = entries(table(DT_SYMTAB), UINT64_MAX, ELF_T_SYM);
}

std::vector<ElfSymbol> DynamicTables::symbols() const {
  std::vector<ElfSymbol> symbols = read_symbols(symbols_, symbol_count(), table(DT_STRTAB));
  for (ElfSymbol& symbol : symbols) symbol.entry.st_value += file_.moved_by();
  return symbols;
}

std::string_view DynamicTables::symbol_name(uint32_t index) const {
  GElf_Sym entry;
  if (gelf_getsym(symbols_, index, &entry) == nullptr) return {};
  return name_at(table(DT_STRTAB), entry.st_name);
}

std::vector<GElf_Rela> DynamicTables::plt_relocations() const {
  const Elf_Type type = value_of(DT_PLTREL) == DT_REL ? ELF_T_REL : ELF_T_RELA;
  return relocations_in(entries(table(DT_JMPREL), value_of(DT_PLTRELSZ), type));
}

uint64_t DynamicTables::value_of(int64_t tag) const {
  const auto found = values_.find(tag);
  return found == values_.end() ? 0 : found->second;
}

std::span<const uint8_t> DynamicTables::table(int64_t tag) const {
  if (!values_.contains(tag)) return {};
  return file_.bytes_at(value_of(tag) + file_.moved_by());
}

Elf_Data* DynamicTables::entries(std::span<const uint8_t> bytes, uint64_t max_bytes,
                                 Elf_Type type) const {
  if (bytes.empty()) return nullptr;
  const auto offset = reinterpret_cast<const char*>(bytes.data()) - file_.image().data();
  return elf_getdata_rawchunk(file_.elf(), offset, std::min<uint64_t>(bytes.size(), max_bytes),
                              type);
}

uint64_t DynamicTables::symbol_count() const {
  if (values_.contains(DT_HASH)) return value_at<uint32_t>(table(DT_HASH), 4);
  return count_from_gnu_hash(table(DT_GNU_HASH),
                             gelf_fsize(file_.elf(), ELF_T_ADDR, 1, EV_CURRENT));
}

}  // namespace flame::host::symbolize
