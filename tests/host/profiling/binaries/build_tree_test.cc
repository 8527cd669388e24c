// Build systems' output directories, the forms that debug data takes in them, and their stored
// indexes.
#include <gmock/gmock.h>

#include <thread>

#include "host/profiling/binaries/binary_finder.h"
#include "host/profiling/binaries/elf_index.h"
#include "host/profiling/symbolize/elf_tables.h"
#include "host/profiling/symbolize/symbolizer.h"
#include "tests/support/files.h"

namespace flame::host::binaries {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using enum model::SymbolStatus;

constexpr const char* kWithInlining = "work;put_version";

std::string image_of(const std::string& fixture) {
  return test::read_file(FIXTURES "/" + fixture);
}

// The frames at a function's first instruction, whose address the unstripped `build` gives.
std::string chain_at(const FoundBinary& found, const std::string& build = "right",
                     std::string_view function = "work") {
  const auto file = ElfFile::open(FIXTURES "/" + build + "/gateway");
  std::string chain;
  for (const symbolize::ElfSymbol& symbol : symbolize::static_symbols_of(*file)) {
    if (symbol.name != function) continue;
    for (const symbolize::SourceFrame& frame :
         symbolize::Symbolizer(found.files).symbolize(symbol.entry.st_value)) {
      chain += (chain.empty() ? "" : ";") + frame.function;
    }
  }
  return chain;
}

std::string lines_of(const std::vector<RejectedFile>& files) {
  std::string text;
  for (const RejectedFile& file : files) text += file.path + ": " + file.reason + "\n";
  return text;
}

// A scan does not trust what changed within the last tick of the file system's clock.
void let_the_clock_tick() {
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
}

class BuildTree : public testing::Test {
 protected:
  BuildTree() {
    fs::create_directory(tree_);
    run_on_board(image_of("right/gateway.linked"));
  }

  void run_on_board(const std::string& image) {
    board_image_ = image;
    const base::ReadAt read = base::read_from_memory(board_image_);
    binary_ = {"/usr/bin/gateway", base::read_elf_identity(read).value(), "", board_image_.size()};
    if (binary_.identity.build_id.empty()) binary_.code_hash = base::read_code_hash(read);
  }

  // An existing file is overwritten in place.
  std::string place(const std::string& fixture, const std::string& path) {
    test::write_file(tree_ / path, image_of(fixture));
    return tree_ / path;
  }

  fs::path in_tree(const std::string& path) {
    fs::create_directories((tree_ / path).parent_path());
    return tree_ / path;
  }

  FoundBinary find() { return BinaryFinder(paths_).find(binary_); }
  FoundBinary find_with_board() {
    return BinaryFinder(paths_).find(binary_, [&](std::ostream& out) { out << board_image_; });
  }

  TreeIndex index() const { return {tree_, Symlinks::kFollow, paths_.tree_indexes}; }
  fs::path stored_index() const { return fs::directory_iterator(dir_ / "trees")->path(); }

  test::TempDir dir_;
  fs::path tree_ = dir_ / "tree";
  SearchPaths paths_{.symbols = {tree_}, .host_root = std::nullopt, .tree_indexes = dir_ / "trees"};
  BoardBinary binary_;
  std::string board_image_;
};

class Yocto : public BuildTree {
 protected:
  void build(const std::string& name) {
    const std::string work = "work/riscv64-poky-linux/gateway/1.0/";
    run_on_board(image_of(name + "/gateway.linked"));
    fs::create_hard_link(place(name + "/gateway.linked", work + "package/usr/bin/gateway"),
                         in_tree(work + "packages-split/gateway/usr/bin/gateway"));
    debug_file_ = place(name + "/gateway.debug", work + "package/usr/bin/.debug/gateway.debug");
    fs::create_hard_link(debug_file_,
                         in_tree(work + "packages-split/gateway-dbg/usr/bin/.debug/gateway.debug"));
    place(name + "/gateway.stripped", "sysroots-components/riscv64/gateway/usr/bin/gateway");
    place("aarch64", "sysroots-components/aarch64/gateway-native/usr/bin/gateway");
  }

  std::string debug_file_;
};

TEST_F(Yocto, JoinsAPackageWithItsDebugFileByBuildIdOrCrc) {
  for (const std::string name : {"right", "no-id"}) {
    fs::remove_all(tree_);
    build(name);
    const FoundBinary found = find();
    EXPECT_EQ(chain_at(found, name), kWithInlining) << name;
    ASSERT_EQ(found.files.all.size(), 2);
    EXPECT_EQ(found.files.all[0]->name(), debug_file_);
  }
}

TEST_F(Yocto, TheUnstrippedCopyWinsAndTheOthersAreAccountedFor) {
  build("right");
  const std::string whole =
      place("right/gateway", "work/riscv64-poky-linux/gateway/1.0/image/usr/bin/gateway");
  const FoundBinary found = find();
  ASSERT_EQ(found.files.all.size(), 1);
  EXPECT_EQ(found.files.code->name(), whole);
  EXPECT_THAT(lines_of(found.passed_over),
              AllOf(HasSubstr("riscv64/gateway/usr/bin/gateway: it is of this build, but adds"),
                    Not(HasSubstr("packages-split"))));
}

TEST_F(Yocto, ManyCopiesOfAnotherBuildAreOneMismatch) {
  build("other");
  run_on_board(image_of("right/gateway.linked"));
  const FoundBinary found = find();
  EXPECT_EQ(found.status, kMismatched);
  EXPECT_EQ(std::ranges::count_if(found.rejected, &RejectedFile::is_other_build), 1);
}

TEST_F(Yocto, ARootFileSystemsAbsoluteLinksAreNotFollowed) {
  const std::string rootfs = "work/board-poky-linux/core-image-minimal/1.0/rootfs/";
  test::write_file(dir_ / "workstation/gateway", image_of("right/gateway"));
  fs::create_symlink(dir_ / "workstation", in_tree(rootfs + "var/run"));
  fs::create_symlink(dir_ / "workstation/gateway", in_tree(rootfs + "usr/bin/gateway"));
  fs::create_symlink(".", in_tree(rootfs + "usr/bin/X11"));
  fs::create_symlink("b", in_tree(rootfs + "a"));
  fs::create_symlink("a", in_tree(rootfs + "b"));
  EXPECT_EQ(find().status, kMissing);
  fs::create_symlink(dir_ / "workstation", in_tree("external"));
  EXPECT_EQ(find().status, kDebugInfo);
}

using Buildroot = BuildTree;

TEST_F(Buildroot, FindsTheUnstrippedCopyWithoutABuildId) {
  const std::string sysroot = "host/riscv64-buildroot-linux-gnu/sysroot";
  run_on_board(image_of("no-id/gateway.stripped"));
  place("no-id/gateway.stripped", "target/usr/bin/gateway");
  place("aarch64", "host/bin/gateway");
  place("aarch64", "build/host-gateway-1.0/gateway");
  fs::create_symlink(tree_ / sysroot, tree_ / "staging");
  const FoundBinary stripped = find();
  EXPECT_EQ(stripped.status, kStripped);
  EXPECT_THAT(lines_of(stripped.rejected), HasSubstr("host/bin/gateway: it is for aarch64"));

  place("other-no-id/gateway", "build/gateway-0.9/gateway");
  const std::string whole = place("no-id/gateway", sysroot + "/usr/bin/gateway");
  const FoundBinary found = find();
  EXPECT_EQ(chain_at(found, "no-id"), kWithInlining);
  EXPECT_EQ(found.files.code->name(), whole);
}

TEST_F(Buildroot, ARunPathThatInstallingErasedIsNoOtherBuild) {
  const std::string run_path = "/output/build/gateway-1.0/lib";
  std::string installed = image_of("run-path/gateway.stripped");
  installed.replace(installed.find(run_path), run_path.size(), run_path.size(), '\0');
  run_on_board(installed);
  test::write_file(tree_ / "target/usr/bin/gateway", installed);
  place("other-run-path/gateway", "build/gateway-1.0/gateway");
  EXPECT_EQ(find().status, kMismatched);
  place("run-path/gateway", "build/gateway-1.0/gateway");
  EXPECT_EQ(chain_at(find(), "run-path"), kWithInlining);
}

TEST_F(BuildTree, ReadsEachCompressionOfDwarf) {
  for (const std::string packing : {"zlib-gnu", "zlib", "zstd"}) {
    ASSERT_LT(image_of(packing + ".debug").size(), image_of("right/gateway.debug").size());
    place(packing + ".debug", "gateway.debug");
    const FoundBinary found = find();
    ASSERT_EQ(chain_at(found), kWithInlining) << packing;
    for (const symbolize::ElfSymbol& symbol : symbolize::static_symbols_of(*found.files.all[0])) {
      if (symbol.name != "work") continue;
      const symbolize::SourceFrame frame =
          symbolize::Symbolizer(found.files).symbolize(symbol.entry.st_value).back();
      EXPECT_THAT(frame.file, HasSubstr("program.c"));
      EXPECT_EQ(frame.line, 4);
    }
  }
}

TEST_F(BuildTree, DamagedZstdLeavesTheSymbolTable) {
  std::string image = image_of("zstd.debug");
  image.at(image.rfind("\x28\xb5\x2f\xfd")) = 0;  // The last frame's magic number.
  test::write_file(tree_ / "gateway.debug", image);
  const FoundBinary found = find();
  EXPECT_EQ(chain_at(found), "work");
  EXPECT_THAT(lines_of(found.rejected), HasSubstr("DWARF is damaged"));
}

TEST_F(BuildTree, FindsADwzFileAnywhereByItsBuildIdAlone) {
  place("dwz.debug", "package/usr/bin/.debug/gateway");
  place("dwz-wrong", "usr/lib/debug/.dwz/common.debug");
  const FoundBinary wrong = find();
  EXPECT_EQ(chain_at(wrong), "work");
  EXPECT_THAT(lines_of(wrong.rejected), HasSubstr("needs the dwz file"));
  place("dwz-common", "elsewhere/gateway.debug");
  const FoundBinary found = find();
  EXPECT_EQ(chain_at(found), kWithInlining);
  EXPECT_EQ(lines_of(found.rejected), "");

  paths_.symbols = {tree_ / "package", tree_ / "elsewhere/gateway.debug"};
  EXPECT_EQ(chain_at(find()), kWithInlining);
}

TEST_F(BuildTree, OpensDwarfThatNamedTheRecordingOnlyOnceNamesAreAskedFor) {
  place("dwz-common", "common.debug");
  for (const std::string fixture : {"zstd.debug", "dwz.debug"}) {
    const uint64_t bytes = fs::file_size(place(fixture, "gateway.debug"));
    binary_.sound_debug_file_bytes = bytes;
    BinaryFinder finder(paths_);
    FoundBinary found = finder.find(binary_);
    finder.find_split_dwarf(binary_.path, found);
    EXPECT_EQ(found.status, kDebugInfo) << fixture;
    EXPECT_TRUE(found.files.all.at(0)->is_presumed_sound()) << fixture;
    EXPECT_EQ(chain_at(found), kWithInlining) << fixture;
    EXPECT_FALSE(found.files.all.at(0)->is_presumed_sound()) << fixture;

    binary_.sound_debug_file_bytes = bytes + 1;
    EXPECT_FALSE(find().files.all.at(0)->is_presumed_sound()) << fixture;
  }
}

TEST_F(BuildTree, DwarfThatWasWronglyPresumedSoundLeavesTheSymbolTable) {
  std::string image = image_of("zstd.debug");
  image.at(image.rfind("\x28\xb5\x2f\xfd")) = 0;
  test::write_file(tree_ / "gateway.debug", image);
  binary_.sound_debug_file_bytes = image.size();
  EXPECT_EQ(chain_at(find()), "work");

  binary_.sound_debug_file_bytes = fs::file_size(place("dwz.debug", "gateway.debug"));
  const FoundBinary found = find();
  EXPECT_EQ(chain_at(found), "work");
  EXPECT_THAT(lines_of(found.rejected), HasSubstr("needs the dwz file"));
}

TEST_F(BuildTree, SaysThatDwarf5SupplementsAreNotRead) {
  place("dwz5.debug", "gateway.debug");
  const FoundBinary found = find();
  EXPECT_EQ(chain_at(found), "work");
  EXPECT_THAT(lines_of(found.rejected), HasSubstr("dwz -5"));
}

TEST_F(BuildTree, MergesTheBoardsMiniDebugInfoWithItsExports) {
  paths_.cache = dir_ / "cache";
  paths_.board_id = std::string(32, 'a');
  run_on_board(image_of("exporting/gateway.mini"));
  place("exporting/gateway.stripped", "gateway");
  EXPECT_EQ(chain_at(find(), "exporting"), "");
  for (const FoundBinary& found : {find_with_board(), find()}) {
    EXPECT_EQ(found.status, kSymbols);
    EXPECT_EQ(chain_at(found, "exporting"), "work");
    EXPECT_EQ(chain_at(found, "exporting", "main"), "main");
  }
  run_on_board(image_of("no-id/gateway.mini"));
  EXPECT_EQ(chain_at(find_with_board(), "no-id"), "work");
}

TEST_F(BuildTree, BadMiniDebugInfoLendsNoNames) {
  for (const auto& [fixture, reason] : {std::pair("mini-of-other", "bb11223344556677"),
                                        {"mini-cut", "damaged"},
                                        {"mini-huge", "128 MiB"}}) {
    run_on_board(image_of(fixture));
    const FoundBinary found = find_with_board();
    EXPECT_EQ(chain_at(found, "exporting"), "");
    EXPECT_EQ(chain_at(found, "exporting", "main"), "main");
    EXPECT_THAT(lines_of(found.rejected), HasSubstr(reason));
  }
}

TEST_F(BuildTree, NamesEachPlaceThatHadNothing) {
  place("other/gateway", "modem");
  fs::create_directory(dir_ / "root");
  paths_.sysroot = paths_.host_root = dir_ / "root";
  paths_.cache = dir_ / "cache";
  EXPECT_THAT(
      lines_of(find().passed_over),
      AllOf(HasSubstr("tree: it has no file of this build, among 1 ELF"), HasSubstr("--sysroot"),
            HasSubstr("this workstation"), HasSubstr("cache: no copy"), HasSubstr("the board")));
}

using Index = BuildTree;

TEST_F(Index, ASecondScanReadsOnlyWhatChanged) {
  for (const std::string directory : {"a", "b", "c"}) {
    place("right/gateway", directory + "/gateway");
    place("junk", directory + "/Makefile");
    place("junk", directory + "/main.c");
  }
  let_the_clock_tick();
  EXPECT_EQ(index().refresh().files_read, 6);
  EXPECT_EQ(index().files().size(), 3);
  const ScanWork again = index().refresh();
  EXPECT_EQ(again.files_read + again.directories_listed, 0);
  EXPECT_FALSE(again.found_change);

  place("other/gateway", "b/modem");
  fs::remove_all(tree_ / "c");
  let_the_clock_tick();
  const ScanWork changed = index().refresh();
  EXPECT_EQ(changed.files_read, 1);
  EXPECT_EQ(changed.directories_listed, 2);
  EXPECT_EQ(index().files().back().name, "modem");
}

TEST_F(Index, AHitNeedsNoScan) {
  place("right/gateway", "gateway");
  find();
  place("other/gateway", "modem");
  EXPECT_EQ(find().status, kDebugInfo);
  EXPECT_EQ(index().files().size(), 1);
}

TEST_F(Index, FollowsFilesThatAreOverwrittenInPlaceWithTheirTimesKept) {
  const std::string path = place("junk", "deep/down/program");
  const auto time = fs::last_write_time(path);
  for (const auto& [fixture, status] : {std::pair("junk", kMissing),
                                        {"right/gateway.stripped", kStripped},
                                        {"other/gateway", kMissing},
                                        {"right/gateway", kDebugInfo},
                                        {"other/gateway", kMissing}}) {
    std::string image = image_of(fixture);
    image.resize(100'000);
    test::write_file(path, image);
    fs::last_write_time(path, time);
    let_the_clock_tick();
    const FoundBinary found = find();
    EXPECT_EQ(found.status, status) << fixture;
    EXPECT_EQ(lines_of(found.rejected), "");
  }
}

TEST_F(Index, ARicherCopyThatCameLaterIsFound) {
  place("right/gateway.symbols", "a/gateway");
  let_the_clock_tick();
  EXPECT_EQ(find().status, kSymbols);
  place("right/gateway", "a/b/gateway");
  EXPECT_EQ(find().status, kDebugInfo);
}

TEST_F(Index, IsMadeAgainAfterAnyDamage) {
  place("right/gateway", "a/gateway");
  let_the_clock_tick();
  find();
  const std::string whole = test::read_file(stored_index());
  for (size_t at = 0; at < whole.size(); at += 7) {
    std::string flipped = whole;
    flipped[at] ^= 0x10;
    for (const std::string& damaged : {flipped, whole.substr(0, at)}) {
      test::write_file(stored_index(), damaged);
      ASSERT_EQ(find().status, kDebugInfo);
      ASSERT_EQ(test::read_file(stored_index()), whole);
    }
  }
}

TEST_F(Index, IsDoneWithoutWhereItCannotBeKept) {
  place("right/gateway", "gateway");
  test::write_file(dir_ / "trees", "a file, not a directory");
  EXPECT_EQ(find().status, kDebugInfo);
}

TEST_F(Index, RunsAtTheSameTimeLeaveOneWholeIndex) {
  constexpr int kRuns = 4;
  constexpr int kFilesEach = 10;
  {
    std::vector<std::jthread> runs;
    runs.reserve(kRuns);
    for (int run = 0; run < kRuns; ++run) {
      runs.emplace_back([this, run] {
        for (int file = 0; file < kFilesEach; ++file) {
          const fs::path path = place("right/gateway", std::to_string(run * 100 + file));
          TreeIndex own = index();
          own.refresh();
          EXPECT_EQ(std::ranges::count(own.files(), path, &IndexedFile::path), 1);
        }
      });
    }
  }
  EXPECT_EQ(std::distance(fs::directory_iterator(dir_ / "trees"), {}), 1);
  TreeIndex last = index();
  EXPECT_GE(last.files().size(), kFilesEach);
  last.refresh();
  EXPECT_EQ(last.files().size(), kRuns * kFilesEach);
}

}  // namespace
}  // namespace flame::host::binaries
