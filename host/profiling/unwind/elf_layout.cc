#include "host/profiling/unwind/elf_layout.h"

#include <gelf.h>

#include <algorithm>
#include <map>
#include <string_view>

#include "host/profiling/binaries/elf_sections.h"

namespace flame::host::unwind {
namespace {

// Those that the file defines.
template <typename Visit>
void for_each_symbol(const binaries::ElfFile& file, const Visit& visit) {
  for (const auto& [section_name, header, section] : binaries::sections_of(file.elf())) {
    if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
      const char* name = elf_strptr(file.elf(), header.sh_link, symbol.st_name);
      if (name != nullptr && symbol.st_shndx != SHN_UNDEF) visit(name, symbol);
    }
  }
}

uint64_t without_thumb_bit(const binaries::ElfFile& file, uint64_t pointer) {
  return arch::arch_info(file.identity().arch).code_at(pointer);
}

// These run in the frame of the function that jumps to them.
bool is_fragment(std::string_view name) {
  return name.find(".cold") != std::string_view::npos || name.starts_with("__riscv_save_") ||
         name.starts_with("__riscv_restore_") || name.starts_with("OUTLINED_FUNCTION_");
}

}  // namespace

std::vector<AddressRange> text_ranges(const binaries::ElfFile& file) {
  std::vector<AddressRange> ranges;
  for (const auto& [name, header, section] : binaries::sections_of(file.elf())) {
    const bool in_order = ranges.empty() || header.sh_addr >= ranges.back().end;
    if ((header.sh_flags & SHF_EXECINSTR) != 0 && in_order)
      ranges.push_back({header.sh_addr, header.sh_addr + header.sh_size});
  }
  if (!ranges.empty()) return ranges;
  for (const base::LoadSegment& segment : file.identity().segments) {
    if (segment.executable)
      ranges.push_back({segment.link_address, segment.link_address + segment.file_bytes});
  }
  return ranges;
}

AddressRange plt_range(const binaries::ElfFile& file) {
  for (const auto& [name, header, section] : binaries::sections_of(file.elf())) {
    if (name == ".plt") return {header.sh_addr, header.sh_addr + header.sh_size};
  }
  return {};
}

std::vector<uint64_t> function_symbols(const binaries::BinaryFiles& files) {
  std::vector<uint64_t> starts;
  for (const auto& file : files.all) {
    for_each_symbol(*file, [&](std::string_view name, const GElf_Sym& symbol) {
      if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && !is_fragment(name))
        starts.push_back(without_thumb_bit(*file, symbol.st_value));
    });
  }
  return starts;
}

std::vector<MarkedCode> instruction_set_marks(const binaries::BinaryFiles& files) {
  std::vector<MarkedCode> marks;
  std::map<uint64_t, bool> is_thumb_from;
  for (const auto& file : files.all) {
    if (!arch::arch_info(file->identity().arch).has_thumb) continue;
    GElf_Ehdr header;
    if (const uint64_t entry = entry_point(*file); entry != 0 && gelf_getehdr(file->elf(), &header))
      marks.push_back({{entry, entry + 1}, entry != header.e_entry});
    for_each_symbol(*file, [&](std::string_view name, const GElf_Sym& symbol) {
      const uint64_t start = without_thumb_bit(*file, symbol.st_value);
      if (name.starts_with("$a") || name.starts_with("$t")) is_thumb_from[start] = name[1] == 't';
      if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC) return;
      marks.push_back(
          {{start, start + std::max<uint64_t>(symbol.st_size, 1)}, start != symbol.st_value});
    });
  }
  // Mapping symbols, where a file has kept them, mark every change.
  for (auto mark = is_thumb_from.begin(); mark != is_thumb_from.end(); ++mark) {
    const auto next = std::next(mark);
    marks.push_back(
        {{mark->first, next == is_thumb_from.end() ? UINT64_MAX : next->first}, mark->second});
  }
  return marks;
}

Code code_of(const Architecture& architecture, const std::shared_ptr<binaries::ElfFile>& file,
             std::span<const MarkedCode> marks) {
  Code code{architecture,
            [file](uint64_t address) { return file ? file->bytes_at(address) : Bytes(); }};
  if (file && architecture.has_thumb) code.thumb = {code.bytes_at, text_ranges(*file), marks};
  return code;
}

uint64_t entry_point(const binaries::ElfFile& file) {
  GElf_Ehdr header;
  return gelf_getehdr(file.elf(), &header) != nullptr ? without_thumb_bit(file, header.e_entry) : 0;
}

}  // namespace flame::host::unwind
