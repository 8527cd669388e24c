#include "host/profiling/symbolize/symbolizer.h"

#include <gmock/gmock.h>

#include <random>
#include <set>
#include <sstream>

#include "common/base/error.h"
#include "host/profiling/symbolize/address_map.h"
#include "host/profiling/symbolize/demangle.h"
#include "host/profiling/symbolize/elf_tables.h"
#include "tests/host/profiling/symbolize/llvm_oracle.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace flame::host::symbolize {
namespace {

using testing::Contains;
using testing::Each;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Not;
using testing::Values;

std::string fixture(const std::string& name) {
  return FIXTURES "/" + name;
}

Symbolizer symbolizer_for(const std::shared_ptr<binaries::ElfFile>& file) {
  return Symbolizer({file, {file}});
}

// As sstrip leaves it.
std::shared_ptr<binaries::ElfFile> without_sections(const std::string& path) {
  std::string image = test::read_file(path);
  auto* header = reinterpret_cast<Elf64_Ehdr*>(image.data());
  header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
  return binaries::ElfFile::from_memory(image, path);
}

uint64_t address_of(const std::string& path, std::string_view name) {
  const auto file = binaries::ElfFile::open(path);
  for (const ElfSymbol& symbol : static_symbols_of(*file)) {
    if (symbol.name == name) return symbol.entry.st_value;
  }
  throw base::Error(path + " has no symbol " + std::string(name));
}

std::string chain_at(Symbolizer& symbolizer, uint64_t address) {
  std::string chain;
  for (const SourceFrame& frame : symbolizer.symbolize(address)) {
    chain += (chain.empty() ? "" : ";") + frame.function;
  }
  return chain;
}

std::set<std::string> all_chains(const std::string& path) {
  const auto file = binaries::ElfFile::open(path);
  Symbolizer symbolizer = symbolizer_for(file);
  std::set<std::string> chains;
  for (const uint64_t address : test::function_addresses(*file, 1))
    chains.insert(chain_at(symbolizer, address));
  return chains;
}

// Of the comment "// line: NAME" in a fixture's source.
uint32_t marked_line(const std::string& source, const std::string& name) {
  const std::string text = test::read_file(FIXTURE_SOURCES "/" + source);
  const auto before = std::string_view(text).substr(0, text.find("// line: " + name + "\n"));
  return std::ranges::count(before, '\n') + 1;
}

std::string test_name(const testing::TestParamInfo<std::string>& info) {
  std::string name = info.param;
  std::ranges::replace(name, '-', '_');
  return name;
}

constexpr std::string_view kDeepestChain =
    "geometry::local;(anonymous namespace)::hidden_inline;geometry::Box<int>::touch_and_count;"
    "geometry::Box<int>::touch";

using EachBuild = testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(Dwarf, EachBuild,
                         Values("x86_64", "riscv64", "aarch64", "riscv64-lto",
                                "aarch64-dwarf4-compressed", "x86_64-split", "clang-dwarf5-lto",
                                "clang-dwarf4"),
                         test_name);

TEST_P(EachBuild, AgreesWithLlvmAtEveryAddress) {
  const auto file = binaries::ElfFile::open(fixture(GetParam()));
  const auto agreement = test::compare_with_llvm(file, test::function_addresses(*file, 1));
  EXPECT_GT(agreement.compared, 200);
  EXPECT_GT(agreement.with_inlining, 20);
  EXPECT_EQ(agreement.differences.size(), 0) << agreement.differences.front();
}

TEST_P(EachBuild, QualifiesNamesAndDropsCloneSuffixes) {
  const auto chains = all_chains(fixture(GetParam()));
  EXPECT_THAT(chains, IsSupersetOf<std::string>({std::string(kDeepestChain), "split", "scaled",
                                                 "(anonymous namespace)::Hidden::method"}));
  EXPECT_THAT(chains, Each(Not(HasSubstr("."))));
}

TEST(Dwarf, NumbersGccLambdasInSourceOrder) {
  EXPECT_THAT(all_chains(fixture("riscv64")),
              IsSupersetOf({"geometry::with_lambdas;geometry::with_lambdas::{lambda#1}::operator()",
                            "geometry::with_lambdas::{lambda#2}::operator()"}));
}

TEST(Dwarf, NamesAClonedFunctionAsTheSourceDoes) {
  const std::string path = fixture("x86_64");
  Symbolizer symbolizer = symbolizer_for(binaries::ElfFile::open(path));
  EXPECT_EQ(chain_at(symbolizer, address_of(path, "split.cold")), "split");
  EXPECT_EQ(chain_at(symbolizer, address_of(path, "scaled.constprop.0")), "scaled");
}

TEST(Dwarf, FollowsInliningAcrossUnits) {
  for (const char* name : {"riscv64-lto", "clang-dwarf5-lto"}) {
    EXPECT_THAT(all_chains(fixture(name)), Contains("main;geometry::far_away;geometry::far_helper"))
        << name;
  }
}

using DiscardedCode = testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(Dwarf, DiscardedCode,
                         Values("riscv64-discarded", "aarch64-dwarf4-discarded"), test_name);

TEST_P(DiscardedCode, LendsNeitherNamesNorLines) {
  const auto file = binaries::ElfFile::open(fixture(GetParam()));
  Symbolizer symbolizer = symbolizer_for(file);
  const uint32_t discarded_line = marked_line("shapes.cc", "never_called");
  std::set<std::vector<uint32_t>> deepest_lines;
  for (uint64_t address = 0; address < 0x2000; ++address) {
    std::vector<uint32_t> lines;
    for (const SourceFrame& frame : symbolizer.symbolize(address)) {
      ASSERT_NE(frame.function, "never_called") << address;
      ASSERT_NE(frame.line, discarded_line) << address;
      lines.push_back(frame.line);
    }
    if (chain_at(symbolizer, address) == kDeepestChain) deepest_lines.insert(lines);
  }
  EXPECT_THAT(deepest_lines,
              Contains(std::vector{
                  marked_line("shapes.cc", "local"), marked_line("shapes.cc", "hidden_inline"),
                  marked_line("shapes.h", "touch_and_count"), marked_line("shapes.h", "touch")}));
}

TEST(Dwarf, SurvivesDamageAnywhereInTheFile) {
  const std::string path = fixture("riscv64-lto");
  const std::string whole = test::read_file(path);
  const auto addresses = test::function_addresses(*binaries::ElfFile::open(path), 8);
  std::mt19937 random(1);
  size_t named = 0;
  for (int round = 0; round < 500; ++round) {
    std::string image = whole;
    for (int flip = 0; flip < 10; ++flip)
      image[random() % image.size()] = static_cast<char>(random());
    std::shared_ptr<binaries::ElfFile> file;
    try {
      file = binaries::ElfFile::from_memory(image, "damaged");
    } catch (const base::Error&) {
      continue;  // Damage to the headers is refused.
    }
    Symbolizer symbolizer = symbolizer_for(file);
    for (const uint64_t address : addresses) named += symbolizer.symbolize(address).size();
  }
  EXPECT_GT(named, 0);
}

TEST(Dwarf, AnUnknownElfVersionIsRefused) {
  std::string image = test::read_file(fixture("riscv64-lto"));
  image[EI_VERSION] = 2;
  EXPECT_THROW(binaries::ElfFile::from_memory(image, "damaged"), base::Error);
}

class Symbols : public testing::TestWithParam<std::string> {
 protected:
  std::string name_at(std::string_view symbol, uint64_t offset) {
    Symbolizer symbolizer = symbolizer_for(file_);
    return chain_at(symbolizer, address_of(path_, symbol) + offset);
  }

  std::string path_ = fixture(GetParam() + "-symbols.so");
  std::shared_ptr<binaries::ElfFile> file_ = binaries::ElfFile::open(path_);
};
INSTANTIATE_TEST_SUITE_P(Table, Symbols, Values("x86_64", "riscv64", "aarch64"), test_name);

TEST_P(Symbols, ChoosesTheAliasThatProgrammersKnow) {
  EXPECT_EQ(name_at("allocate", 0), "allocate");
  EXPECT_EQ(name_at("__find", 0), "find");
}

TEST_P(Symbols, EndWhereTheirSizeSays) {
  EXPECT_EQ(name_at("allocate", 15), "allocate");
  EXPECT_EQ(name_at("allocate", 16), "");
  EXPECT_EQ(name_at("local_inner", 7), "local_inner");
  EXPECT_EQ(name_at("local_inner", 8), "local_outer");
}

TEST_P(Symbols, ALabelNamesOnlyCodeThatNothingElseClaims) {
  EXPECT_EQ(name_at("label_in_function", 0), "local_outer");
  EXPECT_EQ(name_at("bare_label", 15), "bare_label");
  EXPECT_EQ(name_at("bare_label", 16), "");
}

TEST_P(Symbols, ExportedNamesNeedNoSectionHeaders) {
  file_ = without_sections(path_);
  EXPECT_EQ(name_at("allocate", 4), "allocate");
  EXPECT_EQ(name_at("__find", 4), "find");
  EXPECT_EQ(name_at("local_outer", 4), "");
  EXPECT_EQ(name_at("bare_label", 4), "");
}

using Plt = testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(Stubs, Plt,
                         Values("x86_64", "x86_64-split", "riscv64", "aarch64",
                                "aarch64-dwarf4-compressed"),
                         test_name);

// objdump labels a stub "0000000000000640 <puts@plt>:".
TEST_P(Plt, AreNamedAsObjdumpNamesThem) {
  const std::string path = fixture(GetParam());
  const auto file = binaries::ElfFile::open(path);
  Symbolizer whole = symbolizer_for(file);
  Symbolizer bare = symbolizer_for(without_sections(path));
  const std::string objdump =
      std::string(arch::arch_name(file->identity().arch)) + "-linux-gnu-objdump";
  std::istringstream listing(test::output_of({objdump, "-d", path}));
  std::set<std::string> names;
  for (std::string line; std::getline(listing, line);) {
    if (!line.ends_with("@plt>:")) continue;
    const uint64_t address = std::stoull(line, nullptr, 16);
    const size_t begin = line.find('<') + 1;
    const std::string name = line.substr(begin, line.find('>') - begin);
    names.insert(name);
    EXPECT_EQ(chain_at(whole, address), name);
    EXPECT_EQ(chain_at(whole, address + 6), name);
    if (name == "puts@plt") {
      EXPECT_EQ(chain_at(bare, address + 11), name);
    }
  }
  EXPECT_THAT(names, IsSupersetOf({"puts@plt", "strtol@plt"}));
}

TEST(StaticProgram, NamesTheStubsOfIndirectFunctions) {
  const auto file = binaries::ElfFile::open(fixture("x86_64-static"));
  Symbolizer symbolizer = symbolizer_for(file);
  std::set<std::string> names;
  for (const binaries::Section& section : binaries::sections_of(file->elf())) {
    if (section.name != ".plt") continue;
    for (uint64_t at = 0; at < section.header.sh_size; ++at)
      names.insert(chain_at(symbolizer, section.header.sh_addr + at));
  }
  EXPECT_THAT(names, IsSupersetOf({"memcpy@plt", "strlen@plt"}));
}

TEST(Symbolizer, NamesNothingWithoutFiles) {
  EXPECT_TRUE(Symbolizer(binaries::BinaryFiles()).symbolize(0x1000).empty());
}

TEST(Demangle, DropsParametersReturnTypesAndCloneSuffixes) {
  EXPECT_EQ(demangle("_ZNK3net6Socket4sendEPKcm"), "net::Socket::send");
  EXPECT_EQ(demangle("_Z3maxIiET_S0_S0_"), "max<int>");
  EXPECT_EQ(demangle("_ZN3net4pollEv.cold"), "net::poll");
}

TEST(Demangle, ReadsBothRustSchemesWithoutTheirHashes) {
  EXPECT_EQ(demangle("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
  EXPECT_EQ(demangle("_ZN4core3fmt5write17h0123456789abcdefE.llvm.123"), "core::fmt::write");
  EXPECT_EQ(demangle("_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE"),
            "app::main::{{closure}}");
  EXPECT_EQ(demangle("_RNvNtCs1234_7mycrate3net4poll"), "mycrate::net::poll");
}

TEST(Demangle, LeavesOtherNamesAlone) {
  for (const char* name : {"main", "i", "_Z", "_Reset", ""})
    EXPECT_EQ(demangle(name), std::nullopt);
}

TEST(AddressMap, ARangeThatOvershootsYieldsToTheNext) {
  const auto map = AddressMap::innermost({{10, 30, 0}, {0, 20, 1}});
  EXPECT_EQ(map.find(9), 1);
  EXPECT_EQ(map.find(10), 0);
}

TEST(AddressMap, AgreesWithALinearSearch) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<AddressRange> ranges;
    for (uint32_t index = 0; index < 12; ++index)
      ranges.push_back({random() % 50, random() % 50, index});
    const AddressMap map(ranges);
    for (uint64_t address = 0; address <= 50; ++address) {
      std::optional<uint32_t> expected;
      for (const AddressRange& range : ranges) {
        if (range.begin <= address && address < range.end) expected = range.index;
      }
      ASSERT_EQ(map.find(address), expected);
    }
  }
}

}  // namespace
}  // namespace flame::host::symbolize
