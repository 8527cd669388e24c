#pragma once

#include <gelf.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/elf_identity.h"

namespace flame::host::binaries {

struct Section {
  std::string_view name;
  GElf_Shdr header;
  Elf_Scn* handle;

  std::span<const uint8_t> bytes() const;
  std::string_view content() const;
  bool is_code() const { return (header.sh_flags & SHF_EXECINSTR) != 0; }
  bool contains(uint64_t address) const { return address - header.sh_addr < header.sh_size; }
};

// By section number.
std::vector<Section> sections_of(Elf* elf);

// The content of the first section called ".debug_NAME" or ".zdebug_NAME"; empty if there is none.
// It is unpacked once the file's DWARF has been opened.
std::string_view debug_section(Elf* elf, std::string_view name);
bool is_debug_section(const Section& section, std::string_view name);

// Before Linux 6.0, perf inject --jit wrote shared objects that have only sections. Nothing for any
// other kind of file.
std::optional<base::ElfIdentity> identity_without_program_headers(Elf* elf);

std::optional<GElf_Phdr> segment_of_type(Elf* elf, uint32_t type);

// Raw bytes; empty if there is none.
std::string build_id_from_sections(Elf* elf);

// From the headers alone. A kernel module or a dwz file has a build id, but no segments, and split
// DWARF has neither.
std::optional<base::ElfIdentity> identify_elf(int fd, std::string_view file_name);

}  // namespace flame::host::binaries
