#pragma once

#include <memory>
#include <vector>

#include "host/binaries/elf_file.h"

namespace flame {

// Files on the workstation that are verified to belong to one build.
struct BinaryFiles {
  // Has the loaded segments: the instructions and .eh_frame. Null if no such file was found.
  std::shared_ptr<ElfFile> code;
  // All of them, `code` included, the richest first: DWARF, then a symbol table, then neither.
  std::vector<std::shared_ptr<ElfFile>> all;
};

}  // namespace flame
