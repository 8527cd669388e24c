#include "common/base/elf_identity.h"

#include <elf.h>
#include <mbedtls/sha256.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstring>
#include <limits>

namespace flame::base {
namespace {

// Real files stay far below these; they bound the work that a damaged one can ask for.
constexpr uint64_t kMaxProgramHeaders = 256;
constexpr uint64_t kMaxNoteBytes = 16 << 10;
constexpr uint64_t kMaxBuildIdBytes = 64;
constexpr uint64_t kMaxSections = 4096;
constexpr uint64_t kMaxHashedBytes = uint64_t{4} << 30;

constexpr size_t kGoNoteHeaderBytes = sizeof(Elf64_Nhdr) + 4;

struct Headers {
  arch::Arch arch = arch::Arch::kUnknown;
  uint64_t elf_header_end = 0;  // It also tells the file's class.
  uint64_t table_begin = 0;
  uint64_t table_end = 0;
  std::vector<Elf64_Phdr> segments;
};

template <typename Ehdr, typename Phdr>
std::optional<Headers> read_headers_as(const ReadAt& read) {
  Ehdr file{};
  if (!read(0, &file, sizeof file)) return std::nullopt;
  if (file.e_type != ET_EXEC && file.e_type != ET_DYN) return std::nullopt;
  if (file.e_phentsize != sizeof(Phdr) || file.e_phnum == 0 || file.e_phnum > kMaxProgramHeaders) {
    return std::nullopt;
  }
  std::vector<Phdr> table(file.e_phnum);
  const uint64_t table_bytes = table.size() * sizeof(Phdr);
  if (!read(file.e_phoff, table.data(), table_bytes)) return std::nullopt;

  Headers headers{arch::arch_of_elf(file.e_machine, file.e_ident[EI_CLASS] != ELFCLASS64),
                  sizeof file, file.e_phoff, file.e_phoff + table_bytes};
  for (const Phdr& entry : table) {
    const Elf64_Phdr wide{entry.p_type,  entry.p_flags,  entry.p_offset, entry.p_vaddr,
                          entry.p_paddr, entry.p_filesz, entry.p_memsz,  entry.p_align};
    if (wide.p_offset + wide.p_filesz < wide.p_offset) return std::nullopt;
    headers.segments.push_back(wide);
  }
  return headers;
}

std::optional<Headers> read_headers(const ReadAt& read) {
  std::array<unsigned char, EI_NIDENT> ident{};
  if (!read(0, ident.data(), ident.size()) || std::memcmp(ident.data(), ELFMAG, SELFMAG) != 0 ||
      ident[EI_DATA] != ELFDATA2LSB) {
    return std::nullopt;
  }
  if (ident[EI_CLASS] == ELFCLASS64) return read_headers_as<Elf64_Ehdr, Elf64_Phdr>(read);
  if (ident[EI_CLASS] == ELFCLASS32) return read_headers_as<Elf32_Ehdr, Elf32_Phdr>(read);
  return std::nullopt;
}

template <typename Ehdr, typename Shdr>
std::vector<Elf64_Shdr> read_sections_as(const ReadAt& read) {
  Ehdr file{};
  if (!read(0, &file, sizeof file) || file.e_shentsize != sizeof(Shdr) || file.e_shnum == 0 ||
      file.e_shnum > kMaxSections) {
    return {};
  }
  std::vector<Shdr> table(file.e_shnum);
  if (!read(file.e_shoff, table.data(), table.size() * sizeof(Shdr))) return {};
  std::vector<Elf64_Shdr> sections;
  for (const Shdr& entry : table) {
    if ((entry.sh_flags & SHF_ALLOC) == 0 || entry.sh_type == SHT_NOBITS || entry.sh_size == 0)
      continue;
    sections.push_back({.sh_type = entry.sh_type,
                        .sh_offset = entry.sh_offset,
                        .sh_size = entry.sh_size,
                        .sh_addralign = entry.sh_addralign});
  }
  return sections;
}

uint64_t end_of(const Elf64_Shdr& section) {
  return section.sh_offset + section.sh_size;
}

// Those whose bytes are loaded, in the file's order. Empty if they overlap.
std::vector<Elf64_Shdr> read_loaded_sections(const ReadAt& read, const Headers& headers) {
  std::vector<Elf64_Shdr> sections = headers.elf_header_end == sizeof(Elf64_Ehdr)
                                         ? read_sections_as<Elf64_Ehdr, Elf64_Shdr>(read)
                                         : read_sections_as<Elf32_Ehdr, Elf32_Shdr>(read);
  std::ranges::sort(sections, {}, &Elf64_Shdr::sh_offset);
  const auto overlap = [](const Elf64_Shdr& one, const Elf64_Shdr& next) {
    return end_of(one) > next.sh_offset;
  };
  if (std::ranges::adjacent_find(sections, overlap) != sections.end()) return {};
  return sections;
}

// Empty on failure.
std::string read_notes(const ReadAt& read, uint64_t offset, uint64_t bytes) {
  std::string notes(std::min(bytes, kMaxNoteBytes), '\0');
  return read(offset, notes.data(), notes.size()) ? notes : std::string();
}

bool is_go_note(std::string_view note) {
  using namespace std::string_view_literals;
  return note.size() >= kGoNoteHeaderBytes &&
         note.substr(offsetof(Elf64_Nhdr, n_type)).starts_with("\4\0\0\0Go\0\0"sv);
}

// Go's linker makes a GNU build id from its own, and puts that just past the segment with its own.
// The go command's is four hashes of 20 characters. Other build systems set one text for all their
// programs, and so get one GNU build id for all.
std::string read_id_after_go_note(const ReadAt& read, uint64_t offset, std::string_view note) {
  constexpr size_t kPaddedIdBytes = 84;
  const std::string_view id = note.substr(kGoNoteHeaderBytes);
  if (id.size() != kPaddedIdBytes || std::ranges::count(id, '/') != 3) return {};
  constexpr uint64_t kLongestNoteBytes =
      sizeof(Elf64_Nhdr) + sizeof ELF_NOTE_GNU + kMaxBuildIdBytes;
  return build_id_in_notes(read_notes(read, offset + note.size(), kLongestNoteBytes));
}

std::string read_build_id(const ReadAt& read, const Headers& headers) {
  std::optional<std::string> after_go_note;
  for (const Elf64_Phdr& segment : headers.segments) {
    if (segment.p_type != PT_NOTE) continue;
    const std::string notes = read_notes(read, segment.p_offset, segment.p_filesz);
    std::string id = build_id_in_notes(notes, segment.p_align == 8 ? 8 : 4);
    if (!id.empty()) return id;
    if (is_go_note(notes)) after_go_note = read_id_after_go_note(read, segment.p_offset, notes);
  }
  if (after_go_note) return *after_go_note;
  // A linker script can leave the note out of every note segment.
  for (const Elf64_Shdr& section : read_loaded_sections(read, headers)) {
    if (section.sh_type != SHT_NOTE) continue;
    std::string id = build_id_in_notes(read_notes(read, section.sh_offset, section.sh_size),
                                       section.sh_addralign == 8 ? 8 : 4);
    if (!id.empty()) return id;
  }
  return {};
}

class RangeHasher {
 public:
  explicit RangeHasher(const ReadAt& read) : read_(read) {
    mbedtls_sha256_init(&context_);
    mbedtls_sha256_starts_ret(&context_, 0);
  }
  ~RangeHasher() { mbedtls_sha256_free(&context_); }

  bool add(uint64_t begin, uint64_t end) {
    while (begin < end) {
      const size_t bytes = std::min<uint64_t>(end - begin, buffer_.size());
      total_bytes_ += bytes;
      if (total_bytes_ > kMaxHashedBytes || !read_(begin, buffer_.data(), bytes)) return false;
      mbedtls_sha256_update_ret(&context_, buffer_.data(), bytes);
      begin += bytes;
    }
    return true;
  }

  // A hash of nothing would make unrelated files equal, so there is none.
  std::string finish() {
    if (total_bytes_ == 0) return {};
    std::string digest(32, '\0');
    mbedtls_sha256_finish_ret(&context_, reinterpret_cast<unsigned char*>(digest.data()));
    return digest;
  }

 private:
  const ReadAt& read_;
  mbedtls_sha256_context context_{};
  std::vector<unsigned char> buffer_ = std::vector<unsigned char>(64 << 10);
  uint64_t total_bytes_ = 0;
};

std::string hash_code(const ReadAt& read, const Headers& headers) {
  RangeHasher hasher(read);
  for (const Elf64_Phdr& segment : headers.segments) {
    const bool is_data = (segment.p_flags & (PF_W | PF_X)) == PF_W;
    if (segment.p_type != PT_LOAD || is_data) continue;
    const uint64_t begin = std::max(segment.p_offset, headers.elf_header_end);
    const uint64_t end = segment.p_offset + segment.p_filesz;
    if (!hasher.add(begin, std::min(end, headers.table_begin)) ||
        !hasher.add(std::max(begin, headers.table_end), end)) {
      return {};
    }
  }
  return hasher.finish();
}

}  // namespace

ReadAt read_from_fd(int fd) {
  return [fd](uint64_t offset, void* out, size_t bytes) {
    constexpr uint64_t kMaxOffset = std::numeric_limits<off_t>::max();
    if (offset > kMaxOffset || bytes > kMaxOffset - offset) return false;
    for (size_t done = 0; done < bytes;) {
      const ssize_t got = ::pread(fd, static_cast<char*>(out) + done, bytes - done,
                                  static_cast<off_t>(offset + done));
      if (got < 0 && errno == EINTR) continue;
      if (got <= 0) return false;
      done += got;
    }
    return true;
  };
}

ReadAt read_from_memory(std::string_view image) {
  return [image](uint64_t offset, void* out, size_t bytes) {
    if (offset > image.size() || bytes > image.size() - offset) return false;
    image.copy(static_cast<char*>(out), bytes, offset);
    return true;
  };
}

std::string build_id_in_notes(std::string_view notes, uint64_t alignment) {
  const uint64_t mask = alignment - 1;
  Elf64_Nhdr note{};  // The same in both classes.
  for (uint64_t at = 0; at + sizeof note <= notes.size();) {
    std::memcpy(&note, notes.data() + at, sizeof note);
    const uint64_t name_at = at + sizeof note;
    const uint64_t value_at = (name_at + note.n_namesz + mask) & ~mask;
    if (value_at + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_descsz <= kMaxBuildIdBytes &&
        note.n_namesz == sizeof ELF_NOTE_GNU &&
        std::memcmp(notes.data() + name_at, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
      return std::string(notes.substr(value_at, note.n_descsz));
    }
    at = (value_at + note.n_descsz + mask) & ~mask;
  }
  return {};
}

std::optional<ElfIdentity> read_elf_identity(const ReadAt& read) {
  const auto headers = read_headers(read);
  if (!headers) return std::nullopt;
  ElfIdentity identity{.arch = headers->arch, .build_id = read_build_id(read, *headers)};
  for (const Elf64_Phdr& segment : headers->segments) {
    if (segment.p_type == PT_LOAD) {
      identity.segments.push_back(
          {segment.p_offset, segment.p_filesz, segment.p_vaddr, (segment.p_flags & PF_X) != 0});
    }
  }
  return identity;
}

std::string read_interpreter(const ReadAt& read) {
  const std::optional<Headers> headers = read_headers(read);
  if (!headers) return {};
  const auto segment = std::ranges::find(headers->segments, PT_INTERP, &Elf64_Phdr::p_type);
  if (segment == headers->segments.end() || segment->p_filesz > PATH_MAX) return {};
  std::string path(segment->p_filesz, '\0');
  if (!read(segment->p_offset, path.data(), path.size())) return {};
  return path.substr(0, path.find('\0'));
}

std::string read_code_hash(const ReadAt& read) {
  const auto headers = read_headers(read);
  return headers ? hash_code(read, *headers) : std::string();
}

std::string read_stripped_code_hash(const ReadAt& read) {
  std::optional<Headers> headers = read_headers(read);
  if (!headers) return {};
  const std::vector<Elf64_Shdr> kept = read_loaded_sections(read, *headers);
  for (Elf64_Phdr& segment : headers->segments) {
    uint64_t end = segment.p_offset;
    for (const Elf64_Shdr& section : kept) {
      if (end_of(section) <= segment.p_offset + segment.p_filesz)
        end = std::max(end, end_of(section));
    }
    segment.p_filesz = end - segment.p_offset;
  }
  const ReadAt read_kept = [&](uint64_t offset, void* out, size_t bytes) {
    std::memset(out, 0, bytes);
    return std::ranges::all_of(kept, [&](const Elf64_Shdr& section) {
      const uint64_t begin = std::max(section.sh_offset, offset);
      const uint64_t end = std::min(end_of(section), offset + bytes);
      return begin >= end || read(begin, static_cast<char*>(out) + (begin - offset), end - begin);
    });
  };
  return hash_code(read_kept, *headers);
}

}  // namespace flame::base
