#include "host/profiling/binaries/split_file.h"

#include <dwarf.h>

#include <array>
#include <cstring>

#include "common/base/byte_reader.h"
#include "common/base/error.h"
#include "host/profiling/binaries/packed_sections.h"

namespace flame::host::binaries {
namespace {

constexpr const char* kDamagedIndex = "its index of units is damaged";

struct SplitSectionKind {
  std::string_view name;  // After ".debug_".
  std::string_view SplitSections::*bytes;
  uint32_t column;  // In a package's index. 0 for the strings, which all units share.
};

constexpr uint32_t kRangeListsColumn = 8;  // In version 2, that of the macros.
constexpr std::array<SplitSectionKind, 5> kSplitSections = {{
    {"info.dwo", &SplitSections::info, 1},
    {"abbrev.dwo", &SplitSections::abbreviations, 3},
    {"str_offsets.dwo", &SplitSections::string_offsets, 6},
    {"str.dwo", &SplitSections::strings, 0},
    {"rnglists.dwo", &SplitSections::range_lists, kRangeListsColumn},
}};

template <typename Number>
Number element(std::string_view array, uint64_t index) {
  return base::ByteReader(array.substr(index * sizeof(Number))).take<Number>();
}

// An ELF file with those sections' headers. Each claims one byte, or libelf would have no data
// descriptor to point elsewhere.
std::string made_up_headers() {
  constexpr size_t kCount = kSplitSections.size() + 2;
  struct {
    Elf64_Ehdr file;
    std::array<Elf64_Shdr, kCount> sections;
  } headers{};
  std::memcpy(headers.file.e_ident, ELFMAG, SELFMAG);
  headers.file.e_ident[EI_CLASS] = ELFCLASS64;
  headers.file.e_ident[EI_DATA] = ELFDATA2LSB;
  headers.file.e_ident[EI_VERSION] = headers.file.e_version = EV_CURRENT;
  headers.file.e_type = ET_REL;
  headers.file.e_ehsize = headers.file.e_shoff = sizeof headers.file;
  headers.file.e_shentsize = sizeof(Elf64_Shdr);
  headers.file.e_shnum = kCount;
  headers.file.e_shstrndx = kCount - 1;
  std::string names(1, '\0');
  for (size_t index = 0; index < kSplitSections.size(); ++index) {
    headers.sections[index + 1] = {
        .sh_name = static_cast<uint32_t>(names.size()), .sh_type = SHT_PROGBITS, .sh_size = 1};
    names.append(".debug_").append(kSplitSections[index].name).push_back('\0');
  }
  headers.sections.back() = {
      .sh_type = SHT_STRTAB, .sh_offset = sizeof headers, .sh_size = names.size()};
  return std::string(reinterpret_cast<const char*>(&headers), sizeof headers) + names;
}

bool is_dwarf5(std::string_view info) {
  base::ByteReader unit(info);
  unit.u32();  // Its length.
  return unit.take<uint16_t>() == 5;
}

// With -fdebug-types-section, GCC gives each type a .debug_info.dwo of its own.
bool is_one_type_unit(std::string_view info) {
  base::ByteReader section(info);
  base::ByteReader unit(section.bytes(section.u32()));
  return section.rest().empty() && unit.take<uint16_t>() == 5 &&
         unit.take<uint8_t>() == DW_UT_split_type;
}

SplitSections whole_sections(const ElfFile& file) {
  file.dwarf();  // This unpacks them.
  SplitSections whole;
  for (const Section& section : sections_of(file.elf())) {
    for (const SplitSectionKind& kind : kSplitSections) {
      if (!is_debug_section(section, kind.name)) continue;
      if (kind.bytes == &SplitSections::info && is_one_type_unit(section.content())) continue;
      whole.*kind.bytes = section.content();
    }
  }
  // libdw 0.188 lets a last string run past its section.
  whole.strings = whole.strings.substr(0, whole.strings.rfind('\0') + 1);
  return whole;
}

}  // namespace

// On RISC-V the assembler leaves every length of code to the linker, which never sees a .dwo file.
bool SplitFile::has_lost_lengths(uint64_t id) const {
  GElf_Ehdr header;
  if (gelf_getehdr(elf->elf(), &header) == nullptr || header.e_machine != EM_RISCV) return false;
  const SplitUnits opened(units.at(id), elf);
  if (!opened.roots().contains(id)) return false;
  Dwarf_Die entry = opened.roots().at(id);
  bool has_length = false;
  for (int status = dwarf_child(&entry, &entry); status == 0;
       status = dwarf_siblingof(&entry, &entry)) {
    Dwarf_Attribute attribute;
    Dwarf_Word length = 0;
    if (dwarf_formudata(dwarf_attr(&entry, DW_AT_high_pc, &attribute), &length) != 0) continue;
    if (length > 0) return false;
    has_length = true;
  }
  return has_length;
}

// DWARF 5, section 7.3.5.3.
SplitIndex read_package_index(std::string_view index, const SplitSections& whole) {
  base::ByteReader in(index, kDamagedIndex);
  const uint32_t version = in.u32();
  if (version != 2 && version != 5) {
    throw base::Error("its index of units has the unknown version " + std::to_string(version));
  }
  const uint64_t column_count = in.u32();
  const uint64_t row_count = in.u32();
  const uint64_t slot_count = in.u32();
  // binutils' dwp misreads DWARF 5 headers, and drops the units or lists them under nonsense.
  if (version == 2 && (row_count == 0 || is_dwarf5(whole.info))) {
    throw base::Error("it was made by binutils' dwp, which cannot pack DWARF 5, or is empty");
  }
  const std::string_view ids = in.bytes(slot_count, sizeof(uint64_t));
  const std::string_view rows = in.bytes(slot_count, sizeof(uint32_t));
  const std::string_view columns = in.bytes(column_count, sizeof(uint32_t));
  const std::string_view offsets = in.bytes(row_count, columns.size());
  const std::string_view sizes = in.bytes(row_count, columns.size());

  SplitIndex units;
  for (const SplitSectionKind& kind : kSplitSections) {
    if (kind.column == 0 || (kind.column == kRangeListsColumn && version == 2)) continue;
    uint64_t column = 0;
    while (column < column_count && element<uint32_t>(columns, column) != kind.column) ++column;
    for (uint64_t slot = 0; column < column_count && slot < slot_count; ++slot) {
      const uint64_t row = element<uint32_t>(rows, slot);  // From 1; 0 marks an empty slot.
      if (row == 0) continue;
      if (row > row_count) throw base::Error(kDamagedIndex);
      const uint64_t cell = (row - 1) * column_count + column;
      base::ByteReader section(whole.*kind.bytes, kDamagedIndex);
      section.bytes(element<uint32_t>(offsets, cell));
      SplitSections& unit = units[element<uint64_t>(ids, slot)];
      unit.*kind.bytes = section.bytes(element<uint32_t>(sizes, cell));
      unit.strings = whole.strings;
    }
  }
  return units;
}

SplitUnits::SplitUnits(const SplitSections& sections, std::shared_ptr<ElfFile> owner)
    : sections_(sections), owner_(std::move(owner)), headers_(made_up_headers()) {
  elf_version(EV_CURRENT);
  elf_ = elf_memory(headers_.data(), headers_.size());
  if (elf_ == nullptr) return;
  const std::vector<Section> made_up = sections_of(elf_);
  for (size_t index = 0; index < kSplitSections.size(); ++index) {
    const std::string_view bytes = sections.*kSplitSections[index].bytes;
    show_as_plain(made_up[index + 1], {const_cast<char*>(bytes.data()), bytes.size()});
  }
  dwarf_ = dwarf_begin_elf(elf_, DWARF_C_READ, nullptr);
  Dwarf_CU* unit = nullptr;
  Dwarf_Die root;
  uint8_t type = 0;
  while (dwarf_get_units(dwarf_, unit, &unit, nullptr, &type, &root, nullptr) == 0) {
    uint64_t id = 0;
    dwarf_cu_info(unit, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
    if (type != DW_UT_split_type && root.addr != nullptr) roots_.emplace(id, root);
  }
}

SplitUnits::~SplitUnits() {
  dwarf_end(dwarf_);
  elf_end(elf_);
}

SplitFile SplitFile::open(const std::filesystem::path& path) {
  SplitFile file{ElfFile::open_dwarf_only(path)};
  const SplitSections whole = whole_sections(*file.elf);
  const std::string_view index = debug_section(file.elf->elf(), "cu_index");
  file.is_package = !index.empty();
  if (file.is_package) {
    file.units = read_package_index(index, whole);
  } else {
    const SplitUnits loose(whole, file.elf);
    for (const auto& [id, root] : loose.roots()) file.units.emplace(id, whole);
  }
  if (file.units.empty()) throw base::Error("it holds no split DWARF, or is damaged");
  return file;
}

}  // namespace flame::host::binaries
