#pragma once

#include <memory>

#include "host/profiling/binaries/elf_file.h"
#include "host/profiling/binaries/elf_sections.h"

namespace flame::host::binaries {

// Throws Error if reading every section would take far more memory than the file does.
void check_section_sizes(Elf* elf, uint64_t file_bytes);

// libelf reads zlib slowly, a section at a time, and zstd only from 0.189 on. Afterwards the debug
// sections read as plain ones, for as long as `buffers` lives; zlib ones that only tell of
// variables and macros read as empty. False if a zstd one is damaged. A damaged zlib one is left to
// libelf.
bool unpack_debug_sections(Elf* elf, SectionBuffers& buffers);

// Makes libelf give `plain` as the content of a section that it has already read.
bool show_as_plain(Section section, std::span<char> plain);

// MiniDebugInfo: the xz-compressed ELF file in .gnu_debugdata, which has the function symbols that
// .dynsym lacks. Null if there is no such section. Throws Error if it is damaged or too large.
std::shared_ptr<ElfFile> open_mini_debug_info(const ElfFile& file);

}  // namespace flame::host::binaries
