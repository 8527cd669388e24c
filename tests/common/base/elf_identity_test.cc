// Build ids that no note segment covers. The files are made by hand, since the Go that writes such
// files is newer than Debian 12's.
#include "common/base/elf_identity.h"

#include <elf.h>
#include <gtest/gtest.h>

namespace flame::base {
namespace {

constexpr std::string_view kGnuId = "twenty bytes of hash";

template <typename Header>
std::string bytes_of(const Header& header) {
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

std::string note_of(std::string name, uint32_t type, std::string value) {
  const Elf64_Nhdr header{4, static_cast<uint32_t>(value.size()), type};
  name.resize(4);
  value.resize((value.size() + 3) / 4 * 4);
  return bytes_of(header) + name + value;
}

// The note segment has only `covered`. The GNU note follows it.
std::string build_id_after(const std::string& covered, bool has_section_headers) {
  constexpr uint64_t kNotesAt = sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr) + sizeof(Elf64_Shdr);
  const std::string gnu_note = note_of("GNU", NT_GNU_BUILD_ID, std::string(kGnuId));
  const Elf64_Ehdr file{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB},
                        .e_type = ET_EXEC,
                        .e_machine = EM_RISCV,
                        .e_phoff = sizeof(Elf64_Ehdr),
                        .e_shoff = sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr),
                        .e_phentsize = sizeof(Elf64_Phdr),
                        .e_phnum = 1,
                        .e_shentsize = sizeof(Elf64_Shdr),
                        .e_shnum = has_section_headers};
  const Elf64_Phdr segment{.p_type = PT_NOTE, .p_offset = kNotesAt, .p_filesz = covered.size()};
  const Elf64_Shdr section{.sh_type = SHT_NOTE,
                           .sh_flags = SHF_ALLOC,
                           .sh_offset = kNotesAt + covered.size(),
                           .sh_size = gnu_note.size()};
  const std::string image = bytes_of(file) + bytes_of(segment) + bytes_of(section) + covered +
                            gnu_note + std::string(256, '\xcc');
  return read_elf_identity(read_from_memory(image)).value().build_id;
}

TEST(ElfIdentity, GosGnuBuildIdIsFoundPastItsNoteSegment) {
  const std::string hash(20, 'h');
  const std::string go_note = note_of("Go", 4, hash + "/" + hash + "/" + hash + "/" + hash);
  EXPECT_EQ(build_id_after(go_note, true), kGnuId);
  EXPECT_EQ(build_id_after(go_note, false), kGnuId);
}

TEST(ElfIdentity, OneMadeFromAFixedGoBuildIdIdentifiesNothing) {
  EXPECT_EQ(build_id_after(note_of("Go", 4, "redacted"), true), "");
}

TEST(ElfIdentity, ANoteSectionOutsideEveryNoteSegmentCounts) {
  const std::string other_note = note_of("GNU", NT_GNU_ABI_TAG, std::string(16, '\0'));
  EXPECT_EQ(build_id_after(other_note, true), kGnuId);
  EXPECT_EQ(build_id_after(other_note, false), "");
}

}  // namespace
}  // namespace flame::base
