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
  bool is_code() const { return (header.sh_flags & SHF_EXECINSTR) != 0; }
  bool contains(uint64_t address) const { return address - header.sh_addr < header.sh_size; }
};

// By section number.
std::vector<Section> sections_of(Elf* elf);

// Raw bytes; empty if there is none.
std::string build_id_from_sections(Elf* elf);

// From the headers alone. A kernel module or a dwz file has a build id, but no segments.
std::optional<base::ElfIdentity> identify_elf(int fd, std::string_view file_name);

}  // namespace flame::host::binaries
