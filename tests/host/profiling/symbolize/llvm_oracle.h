#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "host/profiling/binaries/elf_file.h"

namespace flame::test {

// Every `step` bytes of every function that has a symbol with a size.
std::vector<uint64_t> function_addresses(const host::binaries::ElfFile& file, uint64_t step);

struct Agreement {
  size_t compared = 0;  // The addresses at which llvm-symbolizer finds a function in DWARF.
  size_t with_inlining = 0;
  std::vector<std::string> differences;
};

// Compares the chain of functions, and each one's file and line.
Agreement compare_with_llvm(const std::shared_ptr<host::binaries::ElfFile>& file,
                            const std::vector<uint64_t>& addresses);

}  // namespace flame::test
