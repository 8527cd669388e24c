#include "host/profiling/binaries/binary_finder.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include "common/base/error.h"
#include "tests/support/files.h"

namespace flame::host::binaries {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using enum model::SymbolStatus;

constexpr const char* kBuildIdFile = ".build-id/aa/11223344556677.debug";

std::string image_of(const std::string& fixture) {
  return test::read_file(FIXTURES "/" + fixture);
}

class Finder : public testing::Test {
 protected:
  Finder() { run_on_board("right/gateway.stripped"); }

  void run_on_board(const std::string& fixture) {
    board_image_ = image_of(fixture);
    const base::ReadAt read = base::read_from_memory(board_image_);
    binary_ = {"/usr/bin/gateway", base::read_elf_identity(read).value(), "", board_image_.size()};
    if (binary_.identity.build_id.empty()) binary_.code_hash = base::read_code_hash(read);
  }

  fs::path place(const std::string& fixture, const std::string& path) {
    test::write_file(dir_ / path, image_of(fixture));
    return dir_ / path;
  }

  FoundBinary find_offline() { return BinaryFinder(paths_).find(binary_); }

  FoundBinary find() {
    return BinaryFinder(paths_).find(binary_, [&](std::ostream& out) {
      ++fetches_;
      out << board_image_;
    });
  }

  fs::path only_cache_entry() {
    std::vector<fs::path> entries(fs::recursive_directory_iterator(dir_ / "cache"), {});
    std::erase_if(entries, [](const fs::path& path) { return fs::is_directory(path); });
    EXPECT_EQ(entries.size(), 1);
    return entries.at(0);
  }

  test::TempDir dir_;
  SearchPaths paths_{
      .cache = dir_ / "cache", .host_root = std::nullopt, .board_id = std::string(32, 'a')};
  BoardBinary binary_;
  std::string board_image_;
  int fetches_ = 0;
};

TEST_F(Finder, TakesTheRichestCopyInATreeWhateverItsName) {
  place("right/gateway.stripped", "build/a/gateway");
  place("right/gateway.symbols", "build/b/gateway");
  const fs::path richest = place("right/gateway", "build/c/renamed");
  paths_.symbols = {dir_ / "build"};
  const FoundBinary found = find();
  EXPECT_EQ(found.status, kDebugInfo);
  EXPECT_EQ(found.files.all.at(0)->name(), richest);
  EXPECT_EQ(found.files.code, found.files.all[0]);
  EXPECT_TRUE(found.rejected.empty());
  EXPECT_EQ(fetches_, 0);
}

TEST_F(Finder, PassesOverLoopsFifosAndJunk) {
  place("right/gateway.symbols", "elsewhere/gateway");
  place("right/gateway", "outside/gateway");
  place("object", "build/object");
  test::write_file(dir_ / "build/junk", "\177ELF junk");
  test::write_file(dir_ / "build/empty", "");
  ASSERT_EQ(::mkfifo((dir_ / "build/gateway").c_str(), 0600), 0);
  fs::create_directory(dir_ / "build/locked");
  fs::permissions(dir_ / "build/locked", fs::perms::none);
  fs::create_symlink(".", dir_ / "build/here");
  fs::create_symlink("..", dir_ / "build/up");
  fs::create_symlink("self", dir_ / "build/self");
  fs::create_symlink("../elsewhere", dir_ / "build/out");
  paths_.symbols = {dir_ / "build"};
  EXPECT_EQ(find().status, kSymbols);
  fs::permissions(dir_ / "build/locked", fs::perms::owner_all);
}

TEST_F(Finder, RefusesPathsThatCannotBeRight) {
  test::write_file(dir_ / "notes.txt", "text");
  EXPECT_THROW(BinaryFinder({.symbols = {dir_ / "absent"}}), base::Error);
  EXPECT_THROW(BinaryFinder({.symbols = {dir_ / "notes.txt"}}), base::Error);
  EXPECT_THROW(BinaryFinder({.sysroot = dir_ / "absent"}), base::Error);
  EXPECT_THROW(BinaryFinder({.sysroot = dir_ / "notes.txt"}), base::Error);
}

TEST_F(Finder, AnotherBuildLendsNothingAndBothIdsAreGiven) {
  for (const char* name : {"gateway", "gateway.debug", "gateway-unstripped", "gateway.old"}) {
    paths_.symbols = {place("other/gateway", name)};
    const FoundBinary found = find();
    EXPECT_EQ(found.status, kMismatched) << name;
    EXPECT_FALSE(found.files.all.at(0)->has_symbol_table());
    ASSERT_EQ(found.rejected.size(), 1);
    EXPECT_THAT(found.rejected[0].reason,
                AllOf(HasSubstr("aa11223344556677"), HasSubstr("bb11223344556677")));
  }
}

TEST_F(Finder, TheRightBuildOutweighsAWrongOne) {
  paths_.symbols = {place("other/gateway", "old/gateway"), place("right/gateway", "new/gateway")};
  EXPECT_EQ(find().status, kDebugInfo);
}

TEST_F(Finder, TheSameIdOnAnotherArchitectureIsNoMatch) {
  paths_.symbols = {place("aarch64", "gateway")};
  const FoundBinary found = find_offline();
  EXPECT_EQ(found.status, kMismatched);
  EXPECT_THAT(found.rejected.at(0).reason, HasSubstr("aarch64"));
}

TEST_F(Finder, ListsSymbolPathsThatMatchedNothing) {
  paths_.symbols = {place("other/gateway", "tree/modem"), place("right/gateway", "gateway"),
                    dir_ / "tree"};
  BinaryFinder finder(paths_);
  EXPECT_TRUE(finder.find(binary_).rejected.empty());
  const auto unused = finder.unused_symbol_paths();
  ASSERT_EQ(unused.size(), 2);
  EXPECT_EQ(unused[0].build_id, "\xbb\x11\x22\x33\x44\x55\x66\x77");
  EXPECT_TRUE(unused[1].is_tree);
}

TEST_F(Finder, JoinsADebugFileWithTheBoardsCode) {
  paths_.symbols = {place("right/gateway.debug", "anything")};
  const FoundBinary found = find();
  EXPECT_EQ(found.status, kDebugInfo);
  ASSERT_EQ(found.files.all.size(), 2);
  EXPECT_EQ(found.files.code, found.files.all[1]);
}

TEST_F(Finder, MatchesByCodeWhereThereIsNoBuildId) {
  run_on_board("no-id/gateway.stripped");
  paths_.symbols = {place("no-id/gateway", "renamed")};
  EXPECT_EQ(find().status, kDebugInfo);
  paths_.symbols = {place("other-no-id/gateway", "gateway")};
  EXPECT_EQ(find().status, kMismatched);
}

TEST_F(Finder, NeverMatchesABinaryWithNoIdentity) {
  run_on_board("no-id/gateway.stripped");
  binary_.code_hash.clear();
  paths_.symbols = {place("no-id/gateway", "gateway")};
  EXPECT_EQ(find().status, kMissing);
  EXPECT_EQ(fetches_, 0);
}

TEST_F(Finder, ChecksADebugLinkByItsCrc) {
  run_on_board("no-id/gateway.linked");
  paths_.symbols = {place("no-id/gateway.debug", "renamed")};
  EXPECT_EQ(find().status, kDebugInfo);
  paths_.symbols = {place("other-no-id/gateway.debug", "gateway.debug")};
  EXPECT_EQ(find().status, kMismatched);
}

TEST_F(Finder, SaysWhyADebugFileThatNothingTiesToTheBinaryIsUnused) {
  run_on_board("no-id/gateway.stripped");
  paths_.symbols = {place("no-id/gateway.debug", "gateway.debug")};
  const FoundBinary found = find();
  EXPECT_EQ(found.status, kStripped);
  EXPECT_THAT(found.rejected.at(0).reason, HasSubstr("--build-id"));
}

TEST_F(Finder, FollowsADebugLinkBesideTheFile) {
  paths_.symbols = {place("right/gateway.linked", "bin/gateway")};
  place("right/gateway.debug", "bin/.debug/gateway.debug");
  EXPECT_EQ(find().status, kDebugInfo);
}

TEST_F(Finder, FindsDebugFilesWhereDistributionsPutThem) {
  for (const std::string build : {"right", "no-id"}) {
    run_on_board(build + "/gateway.linked");
    for (const std::string path :
         {"usr/bin/gateway.debug", "usr/bin/.debug/gateway", "usr/lib/debug/usr/bin/gateway.debug",
          "usr/lib/debug/bin/gateway.debug"}) {
      if (build == "no-id" && !path.ends_with(".debug")) continue;  // Not the link's name.
      fs::remove_all(dir_ / "root");
      place(build + "/gateway.linked", "root/usr/bin/gateway");
      place(build + "/gateway.debug", "root/" + path);
      paths_.sysroot = dir_ / "root";
      EXPECT_EQ(find_offline().status, kDebugInfo) << build << " " << path;
    }
  }
}

TEST_F(Finder, KeepsAbsoluteLinksInsideTheRoot) {
  place("right/gateway.stripped", "root/opt/gateway-1.2");
  place("right/gateway.debug", std::string("root/usr/lib/debug/") + kBuildIdFile);
  fs::create_symlink("/opt", dir_ / "root/bin");
  fs::create_symlink("/../../opt/gateway-1.2", dir_ / "root/opt/gateway");
  paths_.host_root = dir_ / "root";  // Unlike a sysroot, it is never searched whole.
  const FoundBinary found = find_offline();
  EXPECT_EQ(found.status, kDebugInfo);
  EXPECT_NE(found.files.code, nullptr);
}

TEST_F(Finder, SearchesAToolchainsSysrootAtOtherPaths) {
  binary_.path = "/usr/lib/riscv64-linux-gnu/libgateway.so.1";
  paths_.sysroot = dir_ / "root";
  place("right/gateway.stripped", "root/lib/libgateway.so.1");
  EXPECT_EQ(find_offline().status, kStripped);
  place("other/gateway", "root/lib/libgateway.so.1");
  EXPECT_EQ(find_offline().status, kMismatched);
}

TEST_F(Finder, SaysNothingOfTheWorkstationsOwnNamesake) {
  place("other/gateway", "root/usr/bin/gateway");
  paths_.host_root = dir_ / "root";
  const FoundBinary found = find_offline();
  EXPECT_EQ(found.status, kMissing);
  EXPECT_TRUE(found.rejected.empty());
}

TEST_F(Finder, UsesDwzDebugInfoOnlyWithItsSupplement) {
  place("dwz.debug", std::string("debug/") + kBuildIdFile);
  place("other/gateway.debug", "debug/.dwz/common.debug");
  paths_.symbols = {dir_ / "debug"};
  const FoundBinary found = find();
  EXPECT_EQ(found.status, kSymbols);
  EXPECT_THAT(found.rejected.at(0).reason, HasSubstr("common.debug"));
  place("dwz-common", "debug/.dwz/common.debug");
  EXPECT_EQ(find().status, kDebugInfo);
}

TEST_F(Finder, SaysWhenOnlyTheSymbolTableCanBeRead) {
  paths_.symbols = {place("unreadable-dwarf", "gateway")};
  const FoundBinary found = find();
  EXPECT_EQ(found.status, kSymbols);
  EXPECT_THAT(found.rejected.at(0).reason, HasSubstr("DWARF"));
}

TEST_F(Finder, VerifiesTheImageInARecording) {
  binary_.image = board_image_;
  EXPECT_EQ(find_offline().status, kStripped);
  for (const std::string& image : {image_of("other/gateway"), std::string("junk")}) {
    binary_.image = image;
    const FoundBinary found = find_offline();
    EXPECT_TRUE(found.files.all.empty());
    EXPECT_EQ(found.rejected.size(), 1);
  }
}

TEST_F(Finder, FetchesOnceIntoAPrivateEntryNamedByIdentity) {
  binary_.path = "/../../escaped";
  EXPECT_EQ(find().status, kStripped);
  EXPECT_EQ(find().status, kStripped);
  EXPECT_EQ(fetches_, 1);
  EXPECT_EQ(only_cache_entry().filename(), "riscv64-id-aa11223344556677.v1");
  EXPECT_EQ(fs::status(only_cache_entry()).permissions(), fs::perms(0600));
  EXPECT_EQ(fs::status(dir_ / "cache").permissions(), fs::perms(0700));
}

TEST_F(Finder, FetchesAgainOverADamagedEntry) {
  find();
  std::string entry = test::read_file(only_cache_entry());
  entry[entry.size() / 2] ^= 1;
  test::write_file(only_cache_entry(), entry);
  EXPECT_EQ(find_offline().status, kMissing);
  find();
  EXPECT_EQ(find_offline().status, kStripped);
}

TEST_F(Finder, FetchesAgainOnceTheBoardHasAnUnstrippedCopy) {
  find();
  run_on_board("right/gateway");
  EXPECT_EQ(find().status, kDebugInfo);
  EXPECT_EQ(find_offline().status, kDebugInfo);
}

TEST_F(Finder, TheUsersFileGoesBeforeALargerOneFromTheBoard) {
  run_on_board("right/gateway");
  find();
  for (const char* fixture : {"right/gateway.debug", "right/gateway.symbols"}) {
    paths_.symbols = {place(fixture, "own")};
    const FoundBinary found = find_offline();
    EXPECT_EQ(found.files.all.at(0)->name(), dir_ / "own") << fixture;
    EXPECT_NE(found.files.code, nullptr);
  }
}

TEST_F(Finder, FollowsTheUsersDebugLinkThoughTheBoardsCopyHasEverything) {
  run_on_board("right/gateway");
  find();
  paths_.symbols = {place("right/gateway.linked", "bin/gateway")};
  const fs::path own = place("right/gateway.debug", "bin/.debug/gateway.debug");
  EXPECT_EQ(find_offline().files.all.at(0)->name(), own);
}

TEST_F(Finder, NeedsTheBoardsCopyJustWhereItWouldFetchIt) {
  for (const auto& [fixture, needs] : {std::pair("right/gateway", false),
                                       {"right/gateway.stripped", false},
                                       {"other/gateway", true},
                                       {"right/gateway.debug", true}}) {
    paths_.symbols = {place(fixture, "gateway")};
    EXPECT_EQ(BinaryFinder(paths_).needs_boards_copy(binary_), needs) << fixture;
  }
  EXPECT_THROW(BinaryFinder(paths_).keep_boards_copy(binary_, image_of("other/gateway")),
               base::Error);
  EXPECT_TRUE(BinaryFinder(paths_).keep_boards_copy(binary_, board_image_));
  EXPECT_FALSE(BinaryFinder(paths_).needs_boards_copy(binary_));
}

TEST_F(Finder, WorksInMemoryWhereTheCacheCannotBeWritten) {
  test::write_file(dir_ / "cache", "a file, not a directory");
  const FoundBinary found = find();
  EXPECT_NE(found.files.code, nullptr);
  EXPECT_THAT(found.rejected.at(0).reason, HasSubstr("cannot keep the board's binaries"));
}

TEST_F(Finder, KeepsNothingOfABadFetch) {
  for (const std::string& image :
       {image_of("other/gateway"), board_image_.substr(0, 1000), std::string()}) {
    board_image_ = image;
    const FoundBinary found = find();
    EXPECT_EQ(found.status, kMissing);
    EXPECT_EQ(found.rejected.size(), 1);
    EXPECT_FALSE(fs::exists(dir_ / "cache"));
  }
}

TEST_F(Finder, ReportsAFailedFetch) {
  const FoundBinary found = BinaryFinder(paths_).find(
      binary_, [](std::ostream&) { throw base::Error("the link dropped"); });
  EXPECT_EQ(found.status, kMissing);
  EXPECT_THAT(found.rejected.at(0).reason, HasSubstr("the link dropped"));
}

}  // namespace
}  // namespace flame::host::binaries
