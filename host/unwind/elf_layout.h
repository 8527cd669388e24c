#pragma once

#include <cstdint>
#include <vector>

#include "host/binaries/binary_files.h"
#include "host/unwind/code_map.h"

namespace flame::unwinding {

// The executable sections, or without section headers the executable segments.
std::vector<AddressRange> text_ranges(const ElfFile& file);

// Where the symbols of any of the files say that a function is entered.
std::vector<uint64_t> function_symbols(const BinaryFiles& files);

// 0 if there is none.
uint64_t entry_point(const ElfFile& file);

}  // namespace flame::unwinding
