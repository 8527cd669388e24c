#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include "agent/os/system.h"
#include "agent/symbols/kernel_symbols.h"
#include "agent/symbols/perf_map.h"
#include "agent/symbols/perf_map_file.h"
#include "tests/support/files.h"

namespace flame::agent::symbols {
namespace {

class PerfMapText : public testing::Test {
 protected:
  void read(std::string_view whole_file, bool writer_has_ended = false) {
    test::write_file(directory / "map", whole_file);
    const base::UniqueFd file(::open((directory / "map").c_str(), O_RDONLY));
    map.read(file.get(), [] { return 77; }, writer_has_ended, {[](auto&) {}, [](auto&) {}});
  }
  std::string name_at(uint64_t address) {
    const PerfMap::Entry* entry = map.find(address);
    return entry != nullptr ? entry->name : "none";
  }

  test::TempDir directory;
  PerfMap map;
};

TEST_F(PerfMapText, IsReadHoweverItIsSpelt) {
  read(
      "\xEF\xBB\xBF"
      "1000 10 JS:*f a.js:1\r\n\r\n# a title\n  0x2A00\t0X10  g \n3000 0 empty\n"
      "ffffffffffffffff 10 wraps\n4000 10\n");
  EXPECT_EQ(name_at(0x100f), "JS:*f a.js:1");
  EXPECT_EQ(name_at(0x2a00), "g");
  for (const uint64_t outside : {0xfff, 0x1010, 0x3000, 0x4000, 0x1}) {
    EXPECT_EQ(name_at(outside), "none") << outside;
  }
}

TEST_F(PerfMapText, ALineCountsOnceItIsWhole) {
  read("1000 10 hal");
  EXPECT_EQ(name_at(0x1000), "none");
  read("1000 10 half\n2000 10 last");
  EXPECT_EQ(name_at(0x1000), "half");
  read("1000 10 half\n2000 10 last", true);
  EXPECT_EQ(name_at(0x2000), "last");
}

TEST_F(PerfMapText, ALaterLineEndsAllThatItOverlapsFromWhenItWasWritten) {
  read("1000 20 a\n1020 20 b\n1040 10 c\n1010 20 new\n");
  EXPECT_EQ(name_at(0x1000), "none");
  EXPECT_EQ(name_at(0x1030), "none");
  ASSERT_EQ(name_at(0x1020), "new");
  EXPECT_EQ(map.find(0x1020)->sure_from_ns, 77U);
  ASSERT_EQ(name_at(0x1040), "c");
  EXPECT_EQ(map.find(0x1040)->sure_from_ns, 0U);
}

TEST_F(PerfMapText, ALineThatIsWrittenDuringTheReadHasItsOwnTime) {
  test::write_file(directory / "map", "1000 10 old\n");
  const base::UniqueFd file(::open((directory / "map").c_str(), O_RDWR | O_APPEND));
  bool is_replaced = false;
  const auto last_write_ns = [&] {
    if (std::exchange(is_replaced, true)) return 90;
    EXPECT_EQ(::write(file.get(), "1000 10 new\n", 12), 12);
    return 10;
  };
  map.read(file.get(), last_write_ns, false, {[](auto&) {}, [](auto&) {}});
  ASSERT_EQ(name_at(0x1000), "new");
  EXPECT_EQ(map.find(0x1000)->sure_from_ns, 90U);
}

TEST_F(PerfMapText, ARewrittenFileIsReadFromItsStart) {
  read("1000 10 a\n");
  read("2000 10 longer\n");
  EXPECT_EQ(name_at(0x2000), "longer");
}

TEST_F(PerfMapText, OneThatIsTooLargeNamesNothing) {
  std::string text;
  for (int i = 1; text.size() < PerfMap::kMaxHeldBytes; ++i) {
    text += std::to_string(i) + " 1 " + std::string(1000, 'x') + "\n";
  }
  read(text);
  EXPECT_TRUE(map.is_too_large());
  EXPECT_EQ(name_at(1), "none");
}

// The convention fixes the path, so these use this process's own.
class OwnPerfMap : public testing::Test {
 protected:
  void TearDown() override { ::unlink(path.c_str()); }
  std::string verdict() {
    if (file.open() >= 0) return "read";
    return file.refusal() != nullptr ? file.refusal() : "absent";
  }

  PerfMapFile file{::getpid(), os::now_ns()};
  std::string path = file.path();
  test::TempDir directory;
};

TEST_F(OwnPerfMap, StaysReadableOnceDeleted) {
  EXPECT_EQ(verdict(), "absent");
  test::write_file(path, "");
  EXPECT_EQ(verdict(), "read");
  ::unlink(path.c_str());
  EXPECT_EQ(verdict(), "read");
}

TEST_F(OwnPerfMap, IsRefusedIfItIsALinkOrAFifo) {
  test::write_file(directory / "other", "");
  std::filesystem::create_symlink(directory / "other", path);
  EXPECT_TRUE(verdict().starts_with("it is a link"));
  ::unlink(path.c_str());
  ASSERT_EQ(::mkfifo(path.c_str(), 0600), 0);
  EXPECT_TRUE(verdict().starts_with("it is a link"));
}

TEST_F(OwnPerfMap, IsRefusedIfAnEarlierProcessLeftIt) {
  test::write_file(path, "");
  std::filesystem::last_write_time(path,
                                   std::filesystem::last_write_time(path) - std::chrono::hours(1));
  EXPECT_TRUE(verdict().starts_with("it is older"));
}

TEST_F(OwnPerfMap, IsRefusedIfItIsAnotherUsers) {
  test::write_file(path, "");
  if (::chown(path.c_str(), 12345, -1) != 0) GTEST_SKIP() << "needs root";
  EXPECT_TRUE(verdict().starts_with("its owner is not root"));
}

TEST(KernelSymbols, AModulesLastFunctionDoesNotReachOverOtherCodeToItsData) {
  const test::TempDir directory;
  test::write_file(directory / "kallsyms",
                   "ffffffff80001000 T _stext\nffffffff01003100 t net_last\t[net]\n"
                   "ffffffff01008000 d net_table\t[net]\n"
                   "ffffffff01009000 t ftrace_trampoline\t[__builtin__ftrace]\n"
                   "ffffffff0100a000 t bpf_prog_1234\t[bpf]\n");
  const KernelSymbols symbols(directory / "kallsyms");
  EXPECT_EQ(symbols.anchor_address(), 0xffffffff80001000);
  EXPECT_TRUE(symbols.find(0xffffffff01003200));
  for (const uint64_t outside : {0xffffffff01005000, 0xffffffff01009010, 0xffffffff0100a010}) {
    EXPECT_FALSE(symbols.find(outside)) << std::hex << outside;
  }
}

}  // namespace
}  // namespace flame::agent::symbols
