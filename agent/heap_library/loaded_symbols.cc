#include "agent/heap_library/loaded_symbols.h"

#include <link.h>
#include <sys/auxv.h>

#include <cstdint>

// The list of loaded files, as glibc and musl give it to debuggers.
#pragma weak _r_debug
extern "C" [[gnu::weak]] r_debug* _dl_debug_addr;

namespace flame::agent::heap_library {
namespace {

bool is_same_name(const char* one, const char* other) {
  for (; *one == *other; ++one, ++other) {
    if (*one == '\0') return true;
  }
  return false;
}

uintptr_t distance(uintptr_t one, uintptr_t other) {
  return one > other ? one - other : other - one;
}

// Some loaders add the load bias to the addresses in the dynamic section, and some do not.
template <typename Entry>
Entry* table_of(const link_map& file, intptr_t tag) {
  for (const ElfW(Dyn)* entry = file.l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag != tag) continue;
    const auto here = reinterpret_cast<uintptr_t>(entry);
    const uintptr_t plain = entry->d_un.d_ptr;
    const uintptr_t biased = plain + file.l_addr;
    return reinterpret_cast<Entry*>(distance(plain, here) < distance(biased, here) ? plain
                                                                                   : biased);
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

// Of any version: glibc's library of heap checks has only hidden ones.
ElfW(Sym) * find_symbol(const link_map& file, const char* name) {
  auto* symbols = table_of<ElfW(Sym)>(file, DT_SYMTAB);
  const auto* names = table_of<char>(file, DT_STRTAB);
  if (symbols == nullptr || names == nullptr) return nullptr;
  const auto matches = [&](uint32_t index) {
    return symbols[index].st_shndx != SHN_UNDEF &&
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

const link_map* first_file() {
  return &_dl_debug_addr != nullptr ? _dl_debug_addr->r_map : _r_debug.r_map;
}

}  // namespace

Definition find_next(const char* name) {
  Definition found;
  bool is_behind_us = false;
  for (const link_map* file = first_file(); file != nullptr; file = file->l_next) {
    const bool is_own = file->l_ld == _DYNAMIC;
    is_behind_us |= is_own;
    const ElfW(Sym)* symbol = is_own ? nullptr : find_symbol(*file, name);
    if (symbol == nullptr) continue;
    found.is_also_ahead |= !is_behind_us;
    if (!is_behind_us) continue;
    found.function = reinterpret_cast<void*>(file->l_addr + symbol->st_value);
    found.file = file->l_name;
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC) {
      using Resolver = void* (*)(unsigned long, void*, void*);
      found.function =
          reinterpret_cast<Resolver>(found.function)(::getauxval(AT_HWCAP), nullptr, nullptr);
    }
    break;
  }
  return found;
}

void withdraw(const char* name) {
  for (const link_map* file = first_file(); file != nullptr; file = file->l_next) {
    ElfW(Sym)* symbol = file->l_ld == _DYNAMIC ? find_symbol(*file, name) : nullptr;
    if (symbol != nullptr) symbol->st_name = 0;
  }
}

}  // namespace flame::agent::heap_library
