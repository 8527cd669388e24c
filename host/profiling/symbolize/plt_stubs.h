#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>

#include "host/profiling/binaries/elf_file.h"
#include "host/profiling/symbolize/elf_tables.h"
#include "host/profiling/symbolize/symbol_table.h"

namespace flame::host::symbolize {

// Names PLT stubs, which have no symbols. It decodes which GOT slot a stub jumps through, rather
// than counting stubs, since their size and order depend on the linker and its flags.
class PltStubs {
 public:
  PltStubs(const binaries::ElfFile& code, const SymbolTable& symbols);

  // The mangled name of the function that the stub at this address leads to; empty if no stub.
  std::string_view target_at(uint64_t address) const;

 private:
  const binaries::ElfFile& code_;
  std::vector<binaries::Section> sections_;
  std::unordered_map<uint64_t, std::string_view> names_by_slot_;
};

}  // namespace flame::host::symbolize
