#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "host/profiling/binaries/elf_file.h"
#include "host/profiling/symbolize/address_map.h"

namespace flame::host::symbolize {

struct FunctionSymbol {
  std::string_view name;  // Mangled. It points into the file.
  uint64_t address = 0;
  uint64_t bytes = 0;
  uint8_t binding = 0;
};

// More underscores mean a more internal alias. Returns 0 for a mangled name.
size_t leading_underscores(std::string_view name);

// The functions of .symtab and .dynsym, each under the alias that a programmer would know.
class SymbolTable {
 public:
  explicit SymbolTable(const binaries::BinaryFiles& files);

  // Null where no symbol covers the address.
  const FunctionSymbol* find(uint64_t address) const;
  // By address, aliases included.
  const std::vector<FunctionSymbol>& all() const { return symbols_; }

 private:
  std::vector<FunctionSymbol> symbols_;
  AddressMap map_;
};

}  // namespace flame::host::symbolize
