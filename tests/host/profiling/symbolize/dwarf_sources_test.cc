// Which DWARF describes an address: never that of discarded code, and the same wherever split DWARF
// is kept or a library was moved to.
#include <gmock/gmock.h>

#include "host/profiling/binaries/binary_finder.h"
#include "host/profiling/binaries/prelink.h"
#include "host/profiling/symbolize/symbolizer.h"
#include "tests/support/programs.h"

namespace flame::host::symbolize {
namespace {

using binaries::ElfFile;
using binaries::FoundBinary;
using testing::Contains;
using testing::HasSubstr;
using testing::Values;

// A line for each second byte of the first code segment.
std::vector<std::string> describe_code(const binaries::BinaryFiles& files) {
  const auto& segments = files.code->identity().segments;
  const base::LoadSegment& code = *std::ranges::find_if(segments, &base::LoadSegment::executable);
  Symbolizer symbolizer(files);
  std::vector<std::string> lines;
  for (uint64_t offset = 0; offset < code.file_bytes; offset += 2) {
    std::string& line = lines.emplace_back();
    for (const SourceFrame& frame : symbolizer.symbolize(code.link_address + offset)) {
      line += frame.function + " " + frame.file + ":" + std::to_string(frame.line) + ";";
    }
  }
  return lines;
}

std::vector<std::string> reasons_in(const FoundBinary& found) {
  std::vector<std::string> reasons;
  for (const auto* files : {&found.rejected, &found.passed_over}) {
    for (const binaries::RejectedFile& file : *files) reasons.push_back(file.reason);
  }
  return reasons;
}

class Built : public testing::Test {
 protected:
  void shell(const std::string& script) const {
    test::output_of({"sh", "-ec", script},
                    {.environment = {{"SOURCES", FIXTURE_SOURCES}}, .directory = work_.path()});
  }

  std::vector<std::string> describe_file(const std::string& name) const {
    const auto file = ElfFile::open(work_ / name);
    return describe_code({file, {file}});
  }

  // For a board that runs `name`.
  FoundBinary find(const std::string& name, const std::vector<std::string>& symbols) const {
    binaries::SearchPaths paths{.host_root = std::nullopt};
    for (const std::string& path : symbols) paths.symbols.emplace_back(work_ / path);
    binaries::BinaryFinder finder(paths);
    const binaries::BoardBinary binary{"/usr/bin/app", ElfFile::open(work_ / name)->identity()};
    FoundBinary found = finder.find(binary);
    finder.find_split_dwarf(binary.path, found);
    return found;
  }

  test::TempDir work_;
};

TEST_F(Built, AFunctionIsFoundInsideItsTypeBeforeOrAfterOneOutside) {
  shell("gcc -nostdlib -static -o app $SOURCES/method_in_type.S");
  const auto file = ElfFile::open(work_ / "app");
  const auto& segments = file->identity().segments;
  const uint64_t code =
      std::ranges::find_if(segments, &base::LoadSegment::executable)->link_address;
  Symbolizer symbolizer({file, {file}});
  EXPECT_EQ(symbolizer.symbolize(code).at(0).function, "plain");
  EXPECT_EQ(symbolizer.symbolize(code + 4).at(0).function, "Type::method");
  EXPECT_EQ(symbolizer.symbolize(code + 1).at(0).function, "plain");
}

class Discarding : public Built, public testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(
    Each, Discarding,
    Values("gcc", "gcc -gdwarf-4 -ffunction-sections", "gcc -fuse-ld=gold",
           "gcc -gdwarf-4 -gsplit-dwarf -fuse-ld=gold", "arm-linux-gnueabihf-gcc -fuse-ld=gold",
           "riscv64-linux-gnu-gcc", "clang -fuse-ld=gold", "clang -gdwarf-4 -fuse-ld=lld",
           "clang -fuse-ld=lld -Wl,-z,dead-reloc-in-nonalloc=.debug_*=0xffffffffffffffff"));

TEST_P(Discarding, LeavesTheCodeThatIsKeptAsItWouldBeAlone) {
  shell(std::string("set -f; cc='") + GetParam() + R"( -O1 -g -fPIE -pie -Wl,--gc-sections'
    $cc -DDISCARDED -DOTHER_UNIT -c "$SOURCES/discarded.c" -o other.o
    $cc -DDISCARDED other.o "$SOURCES/discarded.c" -o with
    $cc "$SOURCES/discarded.c" -o without)");
  const std::vector<std::string> with = describe_file("with");
  EXPECT_THAT(with, Contains(HasSubstr("kept_inline")));
  EXPECT_EQ(with, describe_file("without"));
}

struct SplitBuild {
  const char* compiler;
  const char* packer;  // Null to leave the .dwo files loose.
};

std::ostream& operator<<(std::ostream& out, const SplitBuild& build) {
  return out << build.compiler;
}

class Split : public Built {
 protected:
  // Writes DIRECTORY/app. The compiler's own directory is then gone.
  void build(const std::string& directory, const std::string& compiler, const char* packer) const {
    shell("mkdir scratch; cd scratch; " + compiler +
          R"( -O2 -g -c "$SOURCES/far_away.cc" "$SOURCES/shapes.cc"; )" + compiler +
          " -Wl,--build-id far_away.o shapes.o -o app; " +
          (packer != nullptr ? std::string(packer) + " -o app.dwp *.dwo; rm *.dwo; " : "") +
          "cd ..; mv scratch " + directory);
  }

  static bool has_inlined_frames(const FoundBinary& found, std::string_view function) {
    return std::ranges::any_of(describe_code(found.files), [&](const std::string& line) {
      return line.find(function) != std::string::npos;
    });
  }
};

class EachSplit : public Split, public testing::WithParamInterface<SplitBuild> {};
INSTANTIATE_TEST_SUITE_P(
    Each, EachSplit,
    Values(SplitBuild{"g++ -gdwarf-4 -fdebug-types-section", "dwp"},
           SplitBuild{"arm-linux-gnueabihf-g++ -gdwarf-4", "llvm-dwp"},
           SplitBuild{"aarch64-linux-gnu-g++ -gdwarf-5 -fdebug-types-section -gz", nullptr},
           SplitBuild{"clang++ -gdwarf-4", "dwp"},
           SplitBuild{"clang++ --target=aarch64-linux-gnu -gdwarf-5", "llvm-dwp"},
           SplitBuild{"clang++ -gdwarf-5 -gdwarf64 -ffunction-sections", nullptr}));

TEST_P(EachSplit, GivesWhatTheSameBuildDoesUnsplit) {
  build("whole", GetParam().compiler, nullptr);
  build("split", GetParam().compiler + std::string(" -gsplit-dwarf"), GetParam().packer);
  shell("mkdir bin; mv split/app bin");
  const FoundBinary found = find("bin/app", {"bin/app", "split"});
  EXPECT_EQ(found.status, model::SymbolStatus::kDebugInfo);
  EXPECT_TRUE(has_inlined_frames(found, "hidden_inline"));
  EXPECT_EQ(describe_code(found.files), describe_file("whole/app"));
}

TEST_F(Split, APackageIsFoundBesideTheFileOrUnderAnyName) {
  build("split", "g++ -gdwarf-4 -gsplit-dwarf", "dwp");
  EXPECT_TRUE(has_inlined_frames(find("split/app", {"split/app"}), "hidden_inline"));
  shell("objcopy --only-keep-debug split/app split/app.debug; strip -o app split/app");
  EXPECT_TRUE(has_inlined_frames(find("app", {"app", "split/app.debug"}), "hidden_inline"));
  shell("mkdir tree; mv split/app.dwp tree/renamed");
  EXPECT_FALSE(has_inlined_frames(find("app", {"split"}), "hidden_inline"));
  EXPECT_TRUE(has_inlined_frames(find("app", {"split", "tree/renamed"}), "hidden_inline"));
  EXPECT_TRUE(has_inlined_frames(find("app", {"split", "tree"}), "hidden_inline"));
}

TEST_F(Split, AUnitOfAnotherBuildIsNotUsed) {
  for (const char* packer : {"dwp", static_cast<const char*>(nullptr)}) {
    build("right", "g++ -gdwarf-4 -gsplit-dwarf", packer);
    build("other", "g++ -gdwarf-4 -gsplit-dwarf -Dhidden_inline=wrong -Dfar_helper=wrong", packer);
    shell("mv right/app other/app");
    const FoundBinary found = find("other/app", {"other"});
    EXPECT_FALSE(has_inlined_frames(found, "wrong"));
    EXPECT_EQ(found.status, model::SymbolStatus::kSymbols);
    EXPECT_THAT(reasons_in(found), Contains(HasSubstr("split DWARF of another build")));
    EXPECT_THAT(reasons_in(found), Contains(HasSubstr("2 of the 2 split units")));
    EXPECT_TRUE(has_inlined_frames(find("other/app", {"other", "right"}), "hidden_inline"));
    shell("rm -r right other");
  }
}

TEST_F(Split, WhatTheToolsGetWrongIsExplained) {
  build("riscv", "riscv64-linux-gnu-g++ -gsplit-dwarf", nullptr);
  EXPECT_THAT(reasons_in(find("riscv/app", {"riscv"})), Contains(HasSubstr("the length 0")));
  // What binutils' dwp makes of DWARF 5, when it does not crash.
  build("empty", "g++ -gdwarf-4 -gsplit-dwarf", "dwp");
  test::write_file(work_ / "index", "\2" + std::string(15, '\0'));
  shell("objcopy --update-section .debug_cu_index=index empty/app.dwp");
  EXPECT_THAT(reasons_in(find("empty/app", {"empty"})), Contains(HasSubstr("cannot pack DWARF 5")));
}

TEST(Prelink, CodeMovesWithTheSegmentAfterIt) {
  const std::vector<base::LoadSegment> built = {{0, 0x900, 0, true}, {0xf00, 0x100, 0x1f00, false}};
  // The relocations before the code have grown by a page.
  const std::vector<base::LoadSegment> grown = {{0, 0x1900, 0x40000, true},
                                                {0x1f00, 0x100, 0x42f00, false}};
  EXPECT_EQ(binaries::distance_between(built, grown), 0x41000);
  EXPECT_EQ(binaries::distance_between(grown, built), -uint64_t{0x41000});
}

class Prelinked : public Built, public testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(Each, Prelinked,
                         Values("x86_64-linux-gnu", "riscv64-linux-gnu", "aarch64-linux-gnu",
                                "arm-linux-gnueabihf"));

TEST_P(Prelinked, EveryMixOfCopiesGivesTheBoardsAddresses) {
  shell(std::string("tools=") + GetParam() + R"(
    $tools-g++ -O2 -g -fPIC -c "$SOURCES/far_away.cc" "$SOURCES/shapes.cc"
    for address in 0 0x41000000; do
      $tools-gcc -shared *.o -Wl,--build-id=0x0123456789abcdef,-Ttext-segment=$address -o $address
      $tools-objcopy --only-keep-debug $address $address.debug
      $tools-strip -o $address.stripped $address
    done)");
  for (const auto& [board, other] :
       {std::pair<std::string, std::string>("0", "0x41000000"), {"0x41000000", "0"}}) {
    const std::vector<std::string> truth = describe_file(board);
    ASSERT_THAT(truth, Contains(HasSubstr("hidden_inline")));
    ASSERT_THAT(truth, Contains(HasSubstr("puts@plt")));
    for (const std::vector<std::string>& given : {std::vector{other},
                                                  {board + ".stripped", other + ".debug"},
                                                  {other + ".stripped", board + ".debug"},
                                                  {other + ".stripped", other + ".debug"}}) {
      const FoundBinary found = find(board, given);
      EXPECT_EQ(found.files.code->identity().segments,
                ElfFile::open(work_ / board)->identity().segments);
      EXPECT_EQ(describe_code(found.files), truth) << board << " from " << given.back();
    }
    EXPECT_EQ(describe_code(find(board, {other + ".stripped"}).files),
              describe_file(board + ".stripped"));
  }
}

}  // namespace
}  // namespace flame::host::symbolize
