#include "agent/heap_library/loaded_symbols.h"

#include <link.h>
#include <sys/auxv.h>

#include <span>

namespace flame::agent::heap_library {
namespace {

constexpr uint16_t kHiddenVersion = 0x8000;

bool is_same_name(const char* one, const char* other) {
  for (; *one == *other; ++one, ++other) {
    if (*one == '\0') return true;
  }
  return false;
}

bool maps(const dl_phdr_info& file, uintptr_t address) {
  for (const ElfW(Phdr) & segment : std::span(file.dlpi_phdr, file.dlpi_phnum)) {
    if (segment.p_type == PT_LOAD && address - file.dlpi_addr - segment.p_vaddr < segment.p_memsz) {
      return true;
    }
  }
  return false;
}

// Some loaders add the load bias to the addresses in the dynamic section, and some do not.
template <typename Entry>
const Entry* table_of(const dl_phdr_info& file, intptr_t tag) {
  for (const ElfW(Phdr) & segment : std::span(file.dlpi_phdr, file.dlpi_phnum)) {
    if (segment.p_type != PT_DYNAMIC) continue;
    const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(file.dlpi_addr + segment.p_vaddr);
    for (; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag != tag) continue;
      const uintptr_t address = entry->d_un.d_ptr;
      return reinterpret_cast<const Entry*>(maps(file, address) ? address
                                                                : address + file.dlpi_addr);
    }
  }
  return nullptr;
}

// These two return the index of the first symbol in the name's chain that `matches`, or 0.
uint32_t search_gnu_hash(const uint32_t* table, const char* name, const auto& matches) {
  uint32_t hash = 5381;
  for (; *name != '\0'; ++name) hash = hash * 33 + static_cast<unsigned char>(*name);
  const uint32_t bucket_count = table[0];
  const uint32_t first_symbol = table[1];
  if (bucket_count == 0) return 0;
  const uint32_t* buckets = table + 4 + table[2] * (sizeof(uintptr_t) / sizeof(uint32_t));
  const uint32_t* chains = buckets + bucket_count;
  for (uint32_t index = buckets[hash % bucket_count]; index != 0; ++index) {
    if (matches(index)) return index;
    if ((chains[index - first_symbol] & 1) != 0) break;
  }
  return 0;
}

uint32_t search_sysv_hash(const uint32_t* table, const char* name, const auto& matches) {
  uint32_t hash = 0;
  for (; *name != '\0'; ++name) {
    hash = hash * 16 + static_cast<unsigned char>(*name);
    hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
  }
  const uint32_t bucket_count = table[0];
  if (bucket_count == 0) return 0;
  const uint32_t* chains = table + 2 + bucket_count;
  uint32_t index = table[2 + hash % bucket_count];
  while (index != 0 && !matches(index)) index = chains[index];
  return index;
}

const ElfW(Sym) * find_symbol(const dl_phdr_info& file, const char* name) {
  const auto* symbols = table_of<ElfW(Sym)>(file, DT_SYMTAB);
  const auto* names = table_of<char>(file, DT_STRTAB);
  const auto* versions = table_of<uint16_t>(file, DT_VERSYM);
  if (symbols == nullptr || names == nullptr) return nullptr;
  const auto matches = [&](uint32_t index) {
    return symbols[index].st_shndx != SHN_UNDEF &&
           (versions == nullptr || (versions[index] & kHiddenVersion) == 0) &&
           is_same_name(names + symbols[index].st_name, name);
  };
  uint32_t index = 0;
  if (const auto* gnu = table_of<uint32_t>(file, DT_GNU_HASH)) {
    index = search_gnu_hash(gnu, name, matches);
  } else if (const auto* sysv = table_of<uint32_t>(file, DT_HASH)) {
    index = search_sysv_hash(sysv, name, matches);
  }
  return index != 0 ? &symbols[index] : nullptr;
}

struct Search {
  const char* name;
  Definition found;
  bool is_behind_us = false;
  bool is_indirect = false;
};

int search_file(dl_phdr_info* file, size_t /*bytes*/, void* data) {
  auto& search = *static_cast<Search*>(data);
  ++search.found.file_index;
  if (maps(*file, reinterpret_cast<uintptr_t>(&search_file))) {
    search.is_behind_us = true;
    return 0;
  }
  const ElfW(Sym)* symbol = find_symbol(*file, search.name);
  if (symbol == nullptr) return 0;
  search.found.is_also_ahead |= !search.is_behind_us;
  if (!search.is_behind_us) return 0;
  search.found.function = reinterpret_cast<void*>(file->dlpi_addr + symbol->st_value);
  search.found.file = file->dlpi_name;
  search.is_indirect = ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
  return 1;
}

}  // namespace

Definition find_next(const char* name) {
  Search search{name, {}};
  ::dl_iterate_phdr(search_file, &search);
  if (search.is_indirect) {
    using Resolver = void* (*)(unsigned long, void*, void*);
    search.found.function =
        reinterpret_cast<Resolver>(search.found.function)(::getauxval(AT_HWCAP), nullptr, nullptr);
  }
  return search.found;
}

uint32_t count_loaded_files() {
  return find_next("").file_index;
}

}  // namespace flame::agent::heap_library
