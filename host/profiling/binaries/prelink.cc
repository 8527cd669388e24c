#include "host/profiling/binaries/prelink.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "host/profiling/binaries/elf_sections.h"

namespace flame::host::binaries {
namespace {

// In a copy, since DynamicTables reads the same bytes with no section header.
void move_symbols(Elf_Data* table, uint64_t distance, SectionBuffers& buffers) {
  if (table == nullptr || table->d_buf == nullptr || table->d_size == 0) return;
  void* copy = buffers.emplace_back(std::malloc(table->d_size), &std::free).get();
  if (copy == nullptr) throw std::bad_alloc();
  table->d_buf = std::memcpy(copy, table->d_buf, table->d_size);
  GElf_Sym symbol;
  for (int index = 0; gelf_getsym(table, index, &symbol) != nullptr; ++index) {
    if (symbol.st_value == 0 || GELF_ST_TYPE(symbol.st_info) == STT_TLS) continue;
    symbol.st_value += distance;
    gelf_update_sym(table, index, &symbol);
  }
}

}  // namespace

uint64_t distance_between(const std::vector<base::LoadSegment>& from,
                          const std::vector<base::LoadSegment>& to) {
  const auto from_code = std::ranges::find_if(from, &base::LoadSegment::executable);
  const auto to_code = std::ranges::find_if(to, &base::LoadSegment::executable);
  if (from_code == from.end() || to_code == to.end()) return 0;
  if (from_code->link_address == to_code->link_address) return 0;
  // prelink and patchelf may grow the tables that come before the code in its segment. The
  // instructions do keep their distance from the next segment, which they address from the pc.
  const auto from_next = std::next(from_code);
  const auto to_next = std::next(to_code);
  if (from_next == from.end() || to_next == to.end()) {
    return to_code->link_address - from_code->link_address;
  }
  return to_next->link_address - from_next->link_address;
}

void move_addresses(Elf* elf, uint64_t distance, SectionBuffers& buffers) {
  if (GElf_Ehdr header; gelf_getehdr(elf, &header) != nullptr && header.e_entry != 0) {
    header.e_entry += distance;
    gelf_update_ehdr(elf, &header);
  }
  GElf_Phdr segment;
  for (int index = 0; gelf_getphdr(elf, index, &segment) != nullptr; ++index) {
    segment.p_vaddr += distance;
    gelf_update_phdr(elf, index, &segment);
  }
  for (auto [name, header, section] : sections_of(elf)) {
    if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) {
      move_symbols(elf_getdata(section, nullptr), distance, buffers);
    }
    if ((header.sh_flags & SHF_ALLOC) == 0) continue;
    header.sh_addr += distance;
    gelf_update_shdr(section, &header);
  }
}

}  // namespace flame::host::binaries
