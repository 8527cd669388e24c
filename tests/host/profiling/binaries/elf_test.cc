#include <elf.h>
#include <gtest/gtest.h>

#include <random>

#include "common/base/elf_identity.h"
#include "common/base/error.h"
#include "host/profiling/binaries/elf_file.h"
#include "tests/support/files.h"

namespace flame::host::binaries {
namespace {

constexpr std::string_view kRightId = "\xaa\x11\x22\x33\x44\x55\x66\x77";

std::string image_of(const std::string& name) {
  return test::read_file(FIXTURES "/" + name);
}

std::optional<base::ElfIdentity> identity_of(const std::string& image) {
  return base::read_elf_identity(base::read_from_memory(image));
}

std::string hash_of(const std::string& image) {
  return base::read_code_hash(base::read_from_memory(image));
}

TEST(ElfIdentity, SurvivesStripping) {
  const base::ElfIdentity whole = identity_of(image_of("right/gateway")).value();
  const base::ElfIdentity stripped = identity_of(image_of("right/gateway.stripped")).value();
  EXPECT_EQ(stripped.arch, arch::Arch::kRiscv64);
  EXPECT_EQ(stripped.build_id, kRightId);
  EXPECT_EQ(stripped.segments, whole.segments);
  ASSERT_EQ(stripped.segments.size(), 2);
  EXPECT_TRUE(stripped.segments[0].executable);
  EXPECT_FALSE(stripped.segments[1].executable);
}

TEST(ElfIdentity, ReadsAThirtyTwoBitFile) {
  struct {
    Elf32_Ehdr header{.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS32, ELFDATA2LSB},
                      .e_type = ET_EXEC,
                      .e_machine = EM_ARM,
                      .e_phoff = sizeof(Elf32_Ehdr),
                      .e_phentsize = sizeof(Elf32_Phdr),
                      .e_phnum = 2};
    Elf32_Phdr load{.p_type = PT_LOAD, .p_vaddr = 0x8000, .p_filesz = 136, .p_flags = PF_R | PF_X};
    Elf32_Phdr notes{.p_type = PT_NOTE, .p_offset = 116, .p_filesz = 20};
    Elf32_Nhdr note{4, 4, NT_GNU_BUILD_ID};
    char name_and_id[8] = {'G', 'N', 'U', 0, 'a', 'b', 'c', 'd'};
  } file;
  const std::string image(reinterpret_cast<const char*>(&file), sizeof file);
  const base::ElfIdentity identity = identity_of(image).value();
  EXPECT_EQ(identity.arch, arch::Arch::kArmv7);
  EXPECT_EQ(identity.build_id, "abcd");
  EXPECT_EQ(identity.segments, (std::vector<base::LoadSegment>{{0, 136, 0x8000, true}}));
  EXPECT_EQ(hash_of(image).size(), 32);
}

TEST(ElfIdentity, RefusesWhatIsNoProgram) {
  std::string big_endian = image_of("right/gateway");
  big_endian[EI_DATA] = ELFDATA2MSB;
  for (const std::string& image : {std::string(), std::string("#!/bin/sh\n"), image_of("object"),
                                   big_endian, image_of("right/gateway").substr(0, 100)}) {
    EXPECT_FALSE(identity_of(image));
    EXPECT_EQ(hash_of(image), "");
    EXPECT_THROW(ElfFile::from_memory(image, "junk"), base::Error);
  }
}

TEST(ElfIdentity, DamagedHeadersCostLittle) {
  const std::string whole = image_of("right/gateway.stripped");
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string image = whole;
    for (int flip = 0; flip < 8; ++flip) image[random() % 700] = static_cast<char>(random());
    const base::ReadAt read = [&](uint64_t offset, void* out, size_t bytes) {
      EXPECT_LE(bytes, 64 << 10);
      return base::read_from_memory(image)(offset, out, bytes);
    };
    EXPECT_LE(base::read_elf_identity(read).value_or(base::ElfIdentity()).build_id.size(), 64);
    EXPECT_LE(base::read_code_hash(read).size(), 32);
  }
}

TEST(CodeHash, FollowsTheCodeAndNotTheSymbols) {
  const std::string hash = hash_of(image_of("no-id/gateway"));
  EXPECT_EQ(hash.size(), 32);
  EXPECT_EQ(hash_of(image_of("no-id/gateway.stripped")), hash);
  EXPECT_EQ(hash_of(image_of("no-id/gateway.linked")), hash);
  EXPECT_NE(hash_of(image_of("other-no-id/gateway")), hash);
  EXPECT_EQ(hash_of(image_of("no-id/gateway").substr(0, 1000)), "");
}

TEST(ElfFile, GivesBytesUpToTheEndOfTheirSegment) {
  const auto file = ElfFile::open(FIXTURES "/right/gateway");
  const base::LoadSegment code = file->identity().segments.at(0);
  ASSERT_EQ(file->bytes_at(code.link_address + 1).size(), code.file_bytes - 1);
  EXPECT_EQ(file->bytes_at(code.link_address + 1)[0], 'E');
  EXPECT_TRUE(file->bytes_at(code.link_address + code.file_bytes).empty());
}

TEST(ElfFile, ADebugFileHasAnIdentityButNoCode) {
  const auto file = ElfFile::open(FIXTURES "/right/gateway.debug");
  EXPECT_EQ(file->identity().build_id, kRightId);
  EXPECT_TRUE(file->has_debug_info());
  EXPECT_FALSE(file->has_code());
  EXPECT_TRUE(file->bytes_at(0).empty());
}

}  // namespace
}  // namespace flame::host::binaries
