#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "host/profiling/binaries/elf_file.h"
#include "host/profiling/symbolize/address_map.h"
#include "host/profiling/symbolize/symbolizer.h"

namespace flame::host::symbolize {

struct FunctionSymbol {
  std::string_view name;  // Mangled. It points into the file.
  uint64_t address = 0;
  uint64_t bytes = 0;
  uint8_t binding = 0;
  bool is_thumb = false;
  bool is_sized_function = false;  // Not a label, nor the resolver of an indirect function.
  uint32_t file_number = 0;        // From 1 among the source files of one name.
  std::string_view file;           // From STT_FILE, for a symbol that only that file can see.
};

// More underscores mean a more internal alias. Returns 0 for a mangled name.
size_t leading_underscores(std::string_view name);

// The functions of .symtab and .dynsym, each under the alias that a programmer would know.
class SymbolTable {
 public:
  explicit SymbolTable(const binaries::BinaryFiles& files);

  // Null where no symbol covers the address.
  const FunctionSymbol* find(uint64_t address) const;
  // All the symbols for the same bytes as one of this table's, itself included.
  std::span<const FunctionSymbol> aliases_of(const FunctionSymbol& symbol) const;
  const Definition& definition_of(const FunctionSymbol& symbol);
  // By address, aliases included.
  const std::vector<FunctionSymbol>& all() const { return symbols_; }

 private:
  bool is_static(const FunctionSymbol& symbol);

  std::vector<FunctionSymbol> symbols_;
  AddressMap map_;
  std::unordered_map<const FunctionSymbol*, Definition> definitions_;
  std::unordered_multimap<std::string_view, std::string_view> files_by_c_name_;  // Once needed.
};

}  // namespace flame::host::symbolize
