#pragma once

#include <string>
#include <vector>

#include "host/profiling/annotate/annotation.h"
#include "host/profiling/symbolize/elf_tables.h"
#include "host/profiling/symbolize/symbol_table.h"
#include "host/profiling/symbolize/symbolizer.h"

namespace flame {

// Finds a function's instructions in one binary. Lines and labels come from the symbolizer that
// named the samples, never from objdump, so the two cannot disagree.
class BinaryCode {
 public:
  explicit BinaryCode(const BinaryFiles& files);

  // `name` is the frame's plain name. Empty without debug data.
  Place definition_of(const Frame& frame, const std::string& name);

  // From every symbol that holds one of its samples, and from their parts and clones.
  // Throws Error.
  std::vector<AnnotatedInstruction> instructions_of(const AnnotatedFunction& function,
                                                    const ObjdumpOptions& objdump);

 private:
  std::vector<AddressRange> ranges_of(const AnnotatedFunction& function);
  AddressRange same_name_range(uint64_t address);
  bool place(const AnnotatedFunction& function, AnnotatedInstruction& instruction);
  std::string outermost_name(uint64_t address);
  std::string label_of(uint64_t address);
  std::string relabelled(const std::string& text);

  const BinaryFiles& files_;
  Symbolizer symbolizer_;
  SymbolTable symbols_;
  std::vector<ElfSymbol> variables_;
  AddressMap variable_map_;
};

}  // namespace flame
