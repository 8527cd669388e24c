#include <elf.h>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <random>
#include <sstream>

#include "agent/os/system.h"
#include "agent/symbols/binary_catalog.h"
#include "agent/symbols/kernel_symbols.h"
#include "common/base/error.h"
#include "tests/support/files.h"

namespace flame::agent::symbols {
namespace {

KernelSymbols symbols_from(std::string_view kallsyms) {
  const test::TempDir directory;
  test::write_file(directory / "kallsyms", kallsyms);
  return KernelSymbols(directory / "kallsyms");
}

TEST(KernelSymbols, NamesOnlyAddressesInsideAKnownFunction) {
  const KernelSymbols symbols = symbols_from(
      "0000000000000000 A fixed_percpu_data\n"
      "ffffffff80001000 T _stext\nffffffff80001000 T first\nffffffff80001040 t $x\n"
      "ffffffff80001100 t second\nffffffff80001200 T _etext\nffffffff80002000 D jiffies\n"
      "ffffffff01003100 t net_last\t[net]\nffffffff01003000 t net_poll\t[net]\n"
      "ffffffff01009000 t usb_irq\t[usb]\n");
  const auto name_at = [&](uint64_t address) {
    const auto symbol = symbols.find(address);
    return symbol ? std::string(symbol->name) + "/" + std::string(symbol->module) : "none";
  };
  EXPECT_EQ(name_at(0xffffffff800010ff), "first/");
  EXPECT_EQ(name_at(0xffffffff80001100), "second/");
  EXPECT_EQ(name_at(0xffffffff01003010), "net_poll/net");
  EXPECT_EQ(name_at(0xffffffff01003110), "net_last/net");
  for (const uint64_t outside :
       {0x10UL, 0xffffffff80001200, 0xffffffff80002008, 0xffffffff01005000, 0xffffffff02000000}) {
    EXPECT_EQ(name_at(outside), "none") << std::hex << outside;
  }
  EXPECT_FALSE(symbols.addresses_hidden());
}

TEST(KernelSymbols, UnpacksEveryNameAsItWasListed) {
  std::mt19937 random(1);
  std::map<uint64_t, std::string> names;
  std::ostringstream kallsyms;
  std::string name;
  for (uint64_t start = 0xffffffff80000000; names.size() < 20'000; start += 2 + random() % 6000) {
    name.resize(random() % (name.size() + 1));
    for (size_t more = 1 + random() % 40; more > 0; --more) name += "__abcdefg.0"[random() % 11];
    names[start] = name += 'z';
    if (name.starts_with('.')) names[start] = name = "f";
    kallsyms << std::hex << start << " t " << name << '\n';
  }
  const KernelSymbols symbols = symbols_from(kallsyms.str());
  for (const auto& [start, listed] : names) {
    const auto symbol = symbols.find(start + 1).value_or(KernelSymbols::Symbol{});
    ASSERT_EQ(symbol.name, listed);
    ASSERT_EQ(symbol.start, start);
  }
}

TEST(KernelSymbols, AModuleDoesNotReachOverAnotherThatLiesBetweenItsParts) {
  const KernelSymbols symbols = symbols_from(
      "ffffffff80001000 t handle_softirqs\nffffffff80001100 t other\n"
      "ffffffff01001000 t a_text\t[a]\nffffffff01005000 t a_init\t[a]\n"
      "ffffffff01003100 t b_text\t[b]\n");
  const auto at = [&](uint64_t address) {
    return symbols.find(address).value_or(KernelSymbols::Symbol{});
  };
  EXPECT_EQ(at(0xffffffff01001010).length, 0x1000U);
  EXPECT_EQ(at(0xffffffff01003000).name, "");
  EXPECT_EQ(at(0xffffffff01003110).name, "b_text");
  EXPECT_EQ(at(0xffffffff01005010).name, "a_init");
  EXPECT_TRUE(symbols.runs_interrupt_handlers(0xffffffff800010ff));
  EXPECT_FALSE(symbols.runs_interrupt_handlers(0xffffffff80001100));
}

TEST(KernelSymbols, SeesThatAddressesAreHidden) {
  const KernelSymbols symbols = symbols_from("0000000000000000 T a\n0000000000000000 t b\n");
  EXPECT_TRUE(symbols.addresses_hidden());
  EXPECT_EQ(symbols.size(), 0U);
}

class Catalog : public testing::Test {
 protected:
  // As if a process that has since gone had mapped the file.
  target::CodeMapping mapping_of_file() const {
    struct stat status {};
    ::stat(path.c_str(), &status);
    return {.device = status.st_dev, .inode = status.st_ino, .time_ns = os::now_ns(), .path = path};
  }
  std::string served(uint32_t id) {
    catalog.announce(id);
    try {
      return catalog.read(id, 0, SIZE_MAX).data;
    } catch (const base::Error&) {
      return "refused";
    }
  }

  test::TempDir directory;
  std::string path = directory / "a program";
  std::string elf = test::read_file("/bin/true");
  BinaryCatalog catalog;
};

TEST_F(Catalog, ServesAFileThatWasDeletedButOnlyOnceAnnounced) {
  test::write_file(path, elf);
  const uint32_t id = catalog.identify(mapping_of_file());
  EXPECT_EQ(catalog.identify(mapping_of_file()), id);
  ::unlink(path.c_str());
  EXPECT_THROW(catalog.read(id, 0, 16), base::Error);
  EXPECT_TRUE(served(id) == elf);
}

TEST_F(Catalog, ReadsForARunningRecordingWithoutFillingThePageCache) {
  test::write_file(path, elf + std::string(1 << 20, 'x'));
  const uint32_t id = catalog.identify(mapping_of_file());
  catalog.announce(id);
  const base::UniqueFd file = catalog.open(id);
  const auto cached_bytes = [&] {
    constexpr size_t kBytes = 1 << 20;
    std::vector<unsigned char> pages(kBytes / ::getpagesize());
    void* mapping = ::mmap(nullptr, kBytes, PROT_NONE, MAP_SHARED, file.get(), 0);
    EXPECT_EQ(::mincore(mapping, kBytes, pages.data()), 0);
    ::munmap(mapping, kBytes);
    return std::ranges::count(pages, 1) * ::getpagesize();
  };
  ::fdatasync(file.get());
  ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
  if (cached_bytes() != 0) GTEST_SKIP() << "this file system keeps its files in memory";

  EXPECT_EQ(catalog.read_without_caching(id, 256 << 10, 64 << 10).data, std::string(64 << 10, 'x'));
  EXPECT_EQ(cached_bytes(), 0);
  catalog.read(id, 256 << 10, 64 << 10);
  catalog.read_without_caching(id, 256 << 10, 64 << 10);
  EXPECT_GE(cached_bytes(), 64 << 10);
}

TEST_F(Catalog, AFileRewrittenInPlaceIsAnotherBinary) {
  test::write_file(path, elf);
  const uint32_t before = catalog.identify(mapping_of_file());
  test::write_file(path, elf + "more");
  EXPECT_TRUE(served(before) == "refused");
  EXPECT_TRUE(served(catalog.identify(mapping_of_file())) == elf + "more");
}

TEST_F(Catalog, DoesNotTakeAReplacementForTheMappedFile) {
  test::write_file(path, elf);
  const target::CodeMapping mapping = mapping_of_file();
  test::write_file(directory / "new", elf);
  std::filesystem::rename(directory / "new", path);
  EXPECT_EQ(catalog.announce(catalog.identify(mapping)).unreadable_reason(),
            "it was replaced after it was mapped");
}

TEST_F(Catalog, ServesNeitherDataFilesNorFifos) {
  test::write_file(path, "not a program");
  EXPECT_EQ(served(catalog.identify(mapping_of_file())), "refused");
  path = directory / "fifo";
  ASSERT_EQ(::mkfifo(path.c_str(), 0600), 0);
  EXPECT_EQ(served(catalog.identify(mapping_of_file())), "refused");
}

TEST_F(Catalog, NeverOpensWhatALinkPutsInTheMappedFilesPlace) {
  test::write_file(path, elf);
  const target::CodeMapping mapping = mapping_of_file();
  test::write_file(directory / "private", elf);
  std::filesystem::remove(path);
  std::filesystem::create_symlink(directory / "private", path);
  const base::UniqueFd openings(::inotify_init1(IN_NONBLOCK));
  ASSERT_GE(
      ::inotify_add_watch(openings.get(), (directory / "private").c_str(), IN_ACCESS | IN_CLOSE),
      0);
  EXPECT_EQ(served(catalog.identify(mapping)), "refused");
  inotify_event event{};
  EXPECT_EQ(::read(openings.get(), &event, sizeof event), -1);
}

TEST_F(Catalog, DoesNotHashAHugeSparseFile) {
  struct {
    Elf64_Ehdr file;
    Elf64_Phdr code{.p_type = PT_LOAD, .p_flags = PF_R | PF_X, .p_filesz = 1 << 30};
  } headers{};
  std::memcpy(&headers.file, elf.data(), sizeof headers.file);
  headers.file.e_phoff = sizeof headers.file;
  headers.file.e_phnum = 1;
  test::write_file(path, {reinterpret_cast<const char*>(&headers), sizeof headers});
  std::filesystem::resize_file(path, headers.code.p_filesz);
  EXPECT_EQ(catalog.announce(catalog.identify(mapping_of_file())).unreadable_reason(),
            "it has no build id, and over 256 MiB to hash");
}

TEST_F(Catalog, DoesNotLendItsVdsoToA32BitTask) {
  EXPECT_EQ(catalog.identify({.start = 0xf7fc0000, .path = "[vdso]"}), 0U);
}

TEST(MapsLine, KeepsSpacesInThePathAndSkipsData) {
  const target::CodeMapping mapping =
      target::split_maps_line("7f00-9f00 r-xp 00002000 fe:01 42     /opt/my app (deleted)").mapping;
  EXPECT_EQ(mapping.length, 0x2000U);
  EXPECT_EQ(mapping.inode, 42U);
  EXPECT_EQ(target::without_deleted_mark(mapping.path), "/opt/my app");
  EXPECT_FALSE(target::split_maps_line("7f00-9f00 rw-p 00000000 00:00 0").is_executable());
}

}  // namespace
}  // namespace flame::agent::symbols
