#pragma once

#include <gelf.h>

#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "host/profiling/binaries/elf_file.h"
#include "host/profiling/binaries/elf_sections.h"
#include "host/profiling/symbolize/address_map.h"

namespace flame::host::symbolize {

// Zero beyond the end of the bytes.
template <typename T>
T value_at(std::span<const uint8_t> bytes, uint64_t offset) {
  T value{};
  if (offset <= bytes.size() && sizeof value <= bytes.size() - offset) {
    std::memcpy(&value, bytes.data() + offset, sizeof value);
  }
  return value;
}

struct ElfSymbol {
  std::string_view name;  // Without a version. It points into the file.
  GElf_Sym entry;
};

// .symtab; empty in a stripped file.
std::vector<ElfSymbol> static_symbols_of(const binaries::ElfFile& file);

// The dynamic linker's tables, found as it finds them, so that no section headers are needed.
class DynamicTables {
 public:
  explicit DynamicTables(const binaries::ElfFile& file);

  // Those that others can look up.
  std::vector<ElfSymbol> symbols() const;
  std::string_view symbol_name(uint32_t index) const;
  std::vector<GElf_Rela> plt_relocations() const;

 private:
  uint64_t value_of(int64_t tag) const;
  std::span<const uint8_t> table(int64_t tag) const;
  Elf_Data* entries(std::span<const uint8_t> bytes, uint64_t max_bytes, Elf_Type type) const;
  uint64_t symbol_count() const;

  const binaries::ElfFile& file_;
  std::map<int64_t, uint64_t> values_;
  Elf_Data* symbols_ = nullptr;  // May run on past the table's end, which nothing records.
};

std::vector<GElf_Rela> relocations_in(Elf_Data* data);

}  // namespace flame::host::symbolize
