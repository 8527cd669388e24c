#include "host/unwind/elf_layout.h"

#include <gelf.h>

#include <string_view>

namespace flame::unwinding {
namespace {

template <typename Visit>
void for_each_section(const ElfFile& file, const Visit& visit) {
  for (Elf_Scn* section = elf_nextscn(file.elf(), nullptr); section != nullptr;
       section = elf_nextscn(file.elf(), section)) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) != nullptr) visit(section, header);
  }
}

// These run in the frame of the function that jumps to them.
bool is_fragment(std::string_view name) {
  return name.find(".cold") != std::string_view::npos || name.starts_with("__riscv_save_") ||
         name.starts_with("__riscv_restore_") || name.starts_with("OUTLINED_FUNCTION_");
}

}  // namespace

std::vector<AddressRange> text_ranges(const ElfFile& file) {
  std::vector<AddressRange> ranges;
  for_each_section(file, [&](Elf_Scn*, const GElf_Shdr& header) {
    const bool in_order = ranges.empty() || header.sh_addr >= ranges.back().end;
    if ((header.sh_flags & SHF_EXECINSTR) != 0 && in_order)
      ranges.push_back({header.sh_addr, header.sh_addr + header.sh_size});
  });
  if (!ranges.empty()) return ranges;
  for (const LoadSegment& segment : file.identity().segments) {
    if (segment.executable)
      ranges.push_back({segment.link_address, segment.link_address + segment.file_bytes});
  }
  return ranges;
}

std::vector<uint64_t> function_symbols(const BinaryFiles& files) {
  std::vector<uint64_t> starts;
  for (const auto& file : files.all) {
    for_each_section(*file, [&](Elf_Scn* section, const GElf_Shdr& header) {
      if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) return;
      Elf_Data* data = elf_getdata(section, nullptr);
      GElf_Sym symbol;
      for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
        const char* name = elf_strptr(file->elf(), header.sh_link, symbol.st_name);
        if (name != nullptr && !is_fragment(name)) starts.push_back(symbol.st_value);
      }
    });
  }
  return starts;
}

uint64_t entry_point(const ElfFile& file) {
  GElf_Ehdr header;
  return gelf_getehdr(file.elf(), &header) != nullptr ? header.e_entry : 0;
}

}  // namespace flame::unwinding
