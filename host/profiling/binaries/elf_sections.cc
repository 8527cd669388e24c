#include "host/profiling/binaries/elf_sections.h"

#include <elfutils/libdwelf.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>

namespace flame::host::binaries {

std::span<const uint8_t> Section::bytes() const {
  const Elf_Data* data = elf_getdata(handle, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const uint8_t*>(data->d_buf), data->d_size};
}

std::string_view Section::content() const {
  const std::span<const uint8_t> all = bytes();
  return {reinterpret_cast<const char*>(all.data()), all.size()};
}

std::vector<Section> sections_of(Elf* elf) {
  size_t names = 0;
  elf_getshdrstrndx(elf, &names);
  std::vector<Section> sections(1);
  for (Elf_Scn* handle = nullptr; (handle = elf_nextscn(elf, handle)) != nullptr;) {
    GElf_Shdr header{};
    gelf_getshdr(handle, &header);
    const char* name = elf_strptr(elf, names, header.sh_name);
    sections.push_back({name != nullptr ? name : "", header, handle});
  }
  return sections;
}

bool is_debug_section(const Section& section, std::string_view name) {
  if (!section.name.ends_with(name)) return false;
  const std::string_view prefix = section.name.substr(0, section.name.size() - name.size());
  return prefix == ".debug_" || prefix == ".zdebug_";
}

std::string_view debug_section(Elf* elf, std::string_view name) {
  for (const Section& section : sections_of(elf)) {
    if (is_debug_section(section, name)) return section.content();
  }
  return {};
}

std::optional<base::ElfIdentity> identity_without_program_headers(Elf* elf) {
  GElf_Ehdr file;
  if (gelf_getehdr(elf, &file) == nullptr || file.e_type != ET_DYN || file.e_phnum != 0 ||
      file.e_ident[EI_DATA] != ELFDATA2LSB) {
    return std::nullopt;
  }
  for (const Section& section : sections_of(elf)) {
    const GElf_Shdr& code = section.header;
    if (!section.is_code() || code.sh_offset + code.sh_size < code.sh_offset) continue;
    return base::ElfIdentity{
        .arch = arch::arch_of_elf(file.e_machine, file.e_ident[EI_CLASS] != ELFCLASS64),
        .segments = {{code.sh_offset, code.sh_size, code.sh_addr, true}}};
  }
  return std::nullopt;
}

std::optional<GElf_Phdr> segment_of_type(Elf* elf, uint32_t type) {
  GElf_Phdr segment;
  for (int index = 0; gelf_getphdr(elf, index, &segment) != nullptr; ++index) {
    if (segment.p_type == type) return segment;
  }
  return std::nullopt;
}

std::string build_id_from_sections(Elf* elf) {
  const void* id = nullptr;
  const ssize_t bytes = dwelf_elf_gnu_build_id(elf, &id);
  return bytes > 0 ? std::string(static_cast<const char*>(id), bytes) : std::string();
}

std::optional<base::ElfIdentity> identify_elf(int fd, std::string_view file_name) {
  std::array<char, SELFMAG> magic{};
  if (::pread(fd, magic.data(), magic.size(), 0) != SELFMAG ||
      std::string_view(magic.data(), magic.size()) != ELFMAG) {
    return std::nullopt;
  }
  std::optional<base::ElfIdentity> identity = base::read_elf_identity(base::read_from_fd(fd));
  if (identity && !identity->build_id.empty()) return identity;

  // Not mapped: a build may be cutting the file short just now.
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(fd, ELF_C_READ, nullptr), elf_end);
  std::string build_id = build_id_from_sections(elf.get());
  const bool is_module = file_name.ends_with(".ko") || file_name.ends_with(".ko.debug");
  const auto is_split = [](const Section& section) {
    return is_debug_section(section, "info.dwo");
  };
  if (!identity) identity = identity_without_program_headers(elf.get());
  if (!identity && build_id.empty() && !is_module &&
      std::ranges::none_of(sections_of(elf.get()), is_split)) {
    return std::nullopt;
  }
  base::ElfIdentity found = identity.value_or(base::ElfIdentity{});
  found.build_id = std::move(build_id);
  return found;
}

}  // namespace flame::host::binaries
