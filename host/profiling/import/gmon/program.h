#pragma once

#include <memory>
#include <string>

#include "host/profiling/binaries/binary_finder.h"
#include "host/profiling/binaries/elf_file.h"
#include "host/profiling/import/gmon/gmon_file.h"
#include "host/profiling/symbolize/symbol_table.h"

namespace flame::host::gmon {

struct Program {
  explicit Program(const std::shared_ptr<binaries::ElfFile>& elf);

  // As for gprof, the padding after a function is part of it. Null where there is none.
  const symbolize::FunctionSymbol* function_at(uint64_t address) const;

  binaries::BinaryFiles files;
  symbolize::SymbolTable symbols;
};

// The one program among the -s files and trees that could have written the file, which names no
// build. Throws Error if there is none, or more than one.
std::unique_ptr<Program> find_program(const std::string& source, const File& file,
                                      const binaries::SearchPaths& paths);

}  // namespace flame::host::gmon
