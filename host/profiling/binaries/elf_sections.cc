#include "host/profiling/binaries/elf_sections.h"

#include <elfutils/libdwelf.h>
#include <unistd.h>

#include <array>
#include <memory>

namespace flame::host::binaries {

std::span<const uint8_t> Section::bytes() const {
  const Elf_Data* data = elf_getdata(handle, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const uint8_t*>(data->d_buf), data->d_size};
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
  if (!identity && build_id.empty() && !is_module) return std::nullopt;
  base::ElfIdentity found = identity.value_or(base::ElfIdentity{});
  found.build_id = std::move(build_id);
  return found;
}

}  // namespace flame::host::binaries
