#pragma once

#include <cstdint>
#include <vector>

#include "host/profiling/binaries/elf_file.h"
#include "host/profiling/unwind/code_map.h"

namespace flame::host::unwind {

// The executable sections, or without section headers the executable segments.
std::vector<AddressRange> text_ranges(const binaries::ElfFile& file);

// Empty without section headers.
AddressRange plt_range(const binaries::ElfFile& file);

// Where the symbols of any of the files say that a function is entered.
std::vector<uint64_t> function_symbols(const binaries::BinaryFiles& files);

// What the symbols of any of the files say of 32-bit Arm code, the surest last.
std::vector<MarkedCode> instruction_set_marks(const binaries::BinaryFiles& files);

// The file's code, which may be null.
Code code_of(const Architecture& architecture, const std::shared_ptr<binaries::ElfFile>& file,
             std::span<const MarkedCode> marks);

// 0 if there is none.
uint64_t entry_point(const binaries::ElfFile& file);

}  // namespace flame::host::unwind
