#pragma once

#include <string>
#include <vector>

#include "host/profiling/annotate/annotation.h"
#include "host/profiling/symbolize/elf_tables.h"
#include "host/profiling/symbolize/symbol_table.h"
#include "host/profiling/symbolize/symbolizer.h"

namespace flame::host::annotate {

// Empty without debug data.
Place defined_at(const symbolize::SourceFrame& frame);

// Finds a function's instructions in one binary. Lines and labels come from the symbolizer that
// named the samples, never from objdump, so the two cannot disagree.
class BinaryCode {
 public:
  explicit BinaryCode(const binaries::BinaryFiles& files);

  // `name` is the frame's plain name, without parameters or a file.
  symbolize::SourceFrame source_of(const model::Frame& frame, const std::string& name);

  // A profile may have names and lines of its own, as a stored analysis does. These say whether the
  // files have that much for the frame, and whether they name that source file at the address.
  bool describes(const model::Frame& frame);
  bool names_file(uint64_t address, const std::string& file);

  // From every symbol that holds one of its samples, and from their parts and clones.
  // Throws Error.
  std::vector<AnnotatedInstruction> instructions_of(const AnnotatedFunction& function,
                                                    const ObjdumpOptions& objdump);

 private:
  std::vector<symbolize::AddressRange> ranges_of(const AnnotatedFunction& function);
  symbolize::AddressRange same_name_range(uint64_t address);
  bool place(const AnnotatedFunction& function, AnnotatedInstruction& instruction);
  const symbolize::FunctionSymbol* own_symbol_at(uint64_t address);
  std::string outermost_name(uint64_t address);
  std::string label_of(uint64_t address);
  std::string relabelled(const std::string& text);

  const binaries::BinaryFiles& files_;
  symbolize::Symbolizer symbolizer_;
  symbolize::SymbolTable symbols_;
  std::vector<symbolize::ElfSymbol> variables_;
  symbolize::AddressMap variable_map_;
};

}  // namespace flame::host::annotate
