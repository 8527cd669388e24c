#include "host/binaries/run_path.h"

#include <algorithm>

#include "host/binaries/elf_sections.h"

namespace flame {
namespace {

struct FileRange {
  uint64_t begin = 0;
  uint64_t end = 0;
};

std::optional<FileRange> find_run_path(const ElfFile& file) {
  for (const Section& section : sections_of(file.elf())) {
    GElf_Shdr strings;
    if (section.header.sh_type != SHT_DYNAMIC ||
        gelf_getshdr(elf_getscn(file.elf(), section.header.sh_link), &strings) == nullptr) {
      continue;
    }
    Elf_Data* data = elf_getdata(section.handle, nullptr);
    GElf_Dyn entry;
    for (int index = 0; gelf_getdyn(data, index, &entry) != nullptr; ++index) {
      if (entry.d_tag != DT_RPATH && entry.d_tag != DT_RUNPATH) continue;
      const char* text = elf_strptr(file.elf(), section.header.sh_link, entry.d_un.d_val);
      if (text == nullptr) continue;
      const uint64_t begin = strings.sh_offset + entry.d_un.d_val;
      return FileRange{begin, begin + std::string_view(text).size()};
    }
  }
  return std::nullopt;
}

std::string hash_without(const ElfFile& file, FileRange blank) {
  const ReadAt read = read_from_memory(file.image());
  return read_code_hash([&](uint64_t offset, void* out, size_t bytes) {
    if (!read(offset, out, bytes)) return false;
    const uint64_t begin = std::max(offset, blank.begin);
    const uint64_t end = std::min(offset + bytes, blank.end);
    if (begin < end) std::fill_n(static_cast<char*>(out) + (begin - offset), end - begin, '\0');
    return true;
  });
}

}  // namespace

bool differs_only_in_run_path(const ElfFile& built, const ElfFile& installed) {
  const std::optional<FileRange> run_path = find_run_path(built);
  if (!run_path) return false;
  const std::string hash = hash_without(built, *run_path);
  return !hash.empty() && hash == hash_without(installed, *run_path);
}

}  // namespace flame
