#pragma once

#include <optional>
#include <vector>

#include "host/profiling/binaries/elf_file.h"
#include "host/profiling/spans/function_exits.h"
#include "host/profiling/symbolize/elf_tables.h"
#include "proto/recording.pb.h"

namespace flame::host::spans {

// The functions of one of the target's binaries, as places for uprobes.
class BinaryFunctions {
 public:
  BinaryFunctions(const wire::Binary& binary, binaries::BinaryFiles files);

  // By address.
  const std::vector<symbolize::ElfSymbol>& symbols() const { return symbols_; }
  bool has_code() const { return files_.code != nullptr; }
  bool is_thumb(const symbolize::ElfSymbol& symbol) const;
  std::optional<uint64_t> file_offset_at(uint64_t address) const;
  // The function that has this address within it, if a symbol tells.
  std::optional<FunctionCode> at(uint64_t address) const;
  // The same from a jump's target on, if its instructions tell.
  std::optional<FunctionCode> entered_at(uint64_t address) const;
  // Nothing unless its instructions are certain.
  std::optional<Exits> exits_of(const symbolize::ElfSymbol& symbol,
                                const FindFunction& find_function) const;
  // `address` must be that of an instruction.
  unwind::Instruction instruction_at(uint64_t address) const;

 private:
  std::optional<FunctionCode> code_of(const symbolize::ElfSymbol& symbol) const;

  wire::Binary binary_;
  binaries::BinaryFiles files_;
  const unwind::Architecture* architecture_;
  std::vector<symbolize::ElfSymbol> symbols_;
};

}  // namespace flame::host::spans
