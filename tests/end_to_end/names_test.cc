// Functions that share a name, share their code, or have no name, in programs that are really
// built.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <set>

#include "host/profiling/symbolize/symbol_table.h"
#include "host/profiling/symbolize/symbolizer.h"
#include "tests/support/folded.h"
#include "tests/support/programs.h"

namespace flame::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Not;
using testing::UnorderedElementsAre;
using testing::Values;
using Texts = std::set<std::string>;

constexpr const char* kNamesakes = "overloads.cc peer.cc net.c disk.c other/disk.c -lstdc++";

class Names : public testing::Test {
 protected:
  void build(const std::string& command, const std::string& output = "app") const {
    output_of({"sh", "-ec", command + " -O2 -o '" + (user.home() / output) + "'"},
              {.directory = source_path("tests/end_to_end/names")});
  }

  std::string flamehost(const Arguments& arguments) const {
    const RunResult result = user.flamehost(arguments);
    EXPECT_EQ(result.status, 0) << result;
    return result.out;
  }

  void record(const std::string& name = "run", Arguments more = {}) const {
    // With short copies the ring holds the whole run, so a busy machine loses no brief function.
    more.insert(more.begin(), {"connect", "local", "-F", "1999", "--call-graph", "dwarf,4096", "-o",
                               name + ".flame", "--", user.home() / "app"});
    flamehost(more);
  }

  std::string folded(const std::string& input = "run.flame") const {
    return flamehost({"export", input, "-f", "folded"});
  }

  // What follows `root` in each stack, without the kernel's frames.
  static Texts below(const std::string& root, const std::string& folded) {
    Texts chains;
    const FoldedStacks all(folded);
    for (const FoldedStacks::Stack& stack : all.stacks()) {
      std::string chain;
      auto frame = std::ranges::find(stack.frames, root);
      if (frame == stack.frames.end()) continue;
      while (++frame != stack.frames.end() && !frame->ends_with("_[k]"))
        chain += (chain.empty() ? "" : ";") + *frame;
      if (!chain.empty()) chains.insert(chain);
    }
    return chains;
  }

  Workstation user;
};

class EachBuild : public Names, public testing::WithParamInterface<const char*> {};

using Namesakes = EachBuild;
INSTANTIATE_TEST_SUITE_P(Dwarf, Namesakes, Values("gcc -g", "clang -g", "gcc -g -flto"));

TEST_P(Namesakes, GetParametersOrAFileAndOtherFunctionsDoNot) {
  build(std::string(GetParam()) + " " + kNamesakes);
  record();
  const std::string text = folded();
  EXPECT_THAT(
      below("main", text),
      IsSupersetOf({"parse(int)", "parse(char const*)", "encode(double);encode(int)",
                    "scale(unsigned long)", "scale(shapes::Point const&)",
                    "(anonymous namespace)::hidden (overloads.cc)",
                    "run_peer;(anonymous namespace)::hidden (peer.cc)", "run_net;helper (net.c)",
                    "run_disk;helper (names/disk.c)", "run_other_disk;helper (other/disk.c)",
                    "run_net;from_header", "run_other_disk;from_header", "Base::Base"}));
  EXPECT_THAT(text, Not(HasSubstr("Base::Base(")));
}

TEST_F(Names, ASymbolTableIsEnoughToKeepNamesakesApart) {
  build(std::string("gcc ") + kNamesakes);
  record();
  EXPECT_THAT(below("main", folded()),
              IsSupersetOf({"parse(int)", "parse(char const*)", "encode(double);encode(int)",
                            "run_peer;(anonymous namespace)::hidden (peer.cc)",
                            "run_net;helper (net.c)", "run_disk;helper (disk.c)",
                            "run_other_disk;helper (disk.c #2)", "Base::Base"}));
}

TEST_F(Names, EveryCommandKeepsNamesakesApartAndTakesThePlainName) {
  build(std::string("gcc -g ") + kNamesakes);
  record();
  const auto both = AllOf(HasSubstr("parse(int)"), HasSubstr("parse(char const*)"));
  EXPECT_THAT(flamehost({"report", "run.flame"}), AllOf(both, HasSubstr("helper (net.c)")));
  EXPECT_THAT(flamehost({"report", "run.flame", "--function", "parse"}), both);
  EXPECT_THAT(flamehost({"annotate", "run.flame", "parse"}), both);
  EXPECT_THAT(flamehost({"annotate", "run.flame", "parse(const char *)"}),
              AllOf(HasSubstr("BURN(17)"), Not(HasSubstr("parse(int) ("))));
  EXPECT_THAT(flamehost({"annotate", "run.flame", "helper (net.c)"}),
              AllOf(HasSubstr("BURN(5)"), Not(HasSubstr("BURN(7)"))));
  EXPECT_THAT(
      below("main", flamehost({"export", "run.flame", "-f", "folded", "--focus", "^parse$"})),
      UnorderedElementsAre("parse(int)", "parse(char const*)"));
  for (const char* format : {"pprof", "perf-script"}) {
    flamehost({"export", "run.flame", "-f", format, "-o", format});
    EXPECT_EQ(below("main", folded(format)), below("main", folded())) << format;
  }
}

TEST_F(Names, DiffMatchesAFunctionWhoseNamesakeOnlyOneSideSampled) {
  build(std::string("gcc -g ") + kNamesakes);
  record("both");
  record("int", {"i"});
  record("text", {"c"});
  ASSERT_THAT(below("main", folded("int.flame")), ElementsAre("parse"));
  flamehost({"export", "int.flame", "-f", "folded", "-o", "int.folded"});
  flamehost({"export", "both.flame", "-f", "folded", "-o", "both.folded"});
  // Each row of parse, and on which sides it has samples.
  const auto rows = [&](const std::string& before, const std::string& after) {
    Texts found;
    const auto diff = nlohmann::json::parse(flamehost({"diff", before, after, "--json"}));
    for (const auto& row : diff["functions"]) {
      const std::string name = row["name"];
      if (!name.starts_with("parse")) continue;
      found.insert(name + (row["before"] > 0 ? " before" : "") +
                   (row["after"] > 0 ? " after" : ""));
    }
    return found;
  };
  for (const char* after : {"both.flame", "both.folded"}) {
    EXPECT_EQ(rows("int.flame", after),
              (Texts{"parse(int) before after", "parse(char const*) after"}));
  }
  EXPECT_EQ(rows("int.flame", "text.flame"),
            (Texts{"parse(int) before", "parse(char const*) after"}));
  // Text does not say which overload it has.
  EXPECT_EQ(rows("int.folded", "both.flame"), Texts{"parse before after"});
}

TEST_F(Names, OneNameInTwoLibrariesOfAProcessGetsItsModule) {
  build("gcc -shared -fPIC -DFACTOR=3 plugin.c", "one.so");
  build("gcc -shared -fPIC -DFACTOR=5 plugin.c", "two.so");
  build("gcc plugin_host.c -ldl");
  record("run", {user.home() / "one.so", user.home() / "two.so"});
  EXPECT_THAT(below("main", folded()),
              IsSupersetOf({"start_plugin (one.so)", "start_plugin (two.so)"}));
}

using Folding = EachBuild;
INSTANTIATE_TEST_SUITE_P(Linkers, Folding,
                         Values("clang -fuse-ld=lld", "gcc -fno-ipa-icf -fuse-ld=gold",
                                "gcc -fno-ipa-icf -fuse-ld=mold -gdwarf-4"));

TEST_P(Folding, ACallSiteNamesTheFunctionAndOtherwiseAllAreNamed) {
  build(std::string(GetParam()) + " -g -ffunction-sections -Wl,--icf=all twins.c");
  record();
  const std::string text = folded();
  EXPECT_THAT(below("sender", text), Each(testing::AnyOf("pack", "pack;inside_pack")));
  EXPECT_THAT(below("receiver", text), Each(testing::AnyOf("unpack", "unpack;inside_unpack")));
  EXPECT_THAT(below("enter", text), ElementsAre("lock"));
  EXPECT_THAT(below("leave", text), ElementsAre("unlock"));
  EXPECT_THAT(below("indirect", text), ElementsAre("pack or unpack"));
  EXPECT_THAT(below("aliased", text), ElementsAre("original"));
  EXPECT_THAT(flamehost({"annotate", "run.flame", "unpack"}), HasSubstr("pack or unpack ("));
}

TEST_F(Names, FoldedCodeWithOnlyASymbolTableHasAllItsNames) {
  build("clang -fuse-ld=lld -ffunction-sections -Wl,--icf=all twins.c");
  record();
  const std::string text = folded();
  EXPECT_THAT(below("receiver", text), ElementsAre("pack or unpack"));
  EXPECT_THAT(below("leave", text), ElementsAre("lock or unlock"));
}

TEST_F(Names, OutlinedCodeCountsAsTheFunctionThatCallsIt) {
  build("clang -g -mllvm -enable-machine-outliner -mno-red-zone outlined.c");
  ASSERT_THAT(output_of({"nm", "app"}, user.options()), HasSubstr("OUTLINED_FUNCTION_"));
  record();
  EXPECT_THAT(below("main", folded()), ElementsAre("first", "second"));
}

class GccFolding : public EachBuild {
 protected:
  // What each call in `caller` is taken to call, if the sample is at the start of `callee`.
  Texts names_from(const std::string& caller, const std::string& callee) const {
    const auto file = host::binaries::ElfFile::open(user.home() / "app");
    host::symbolize::Symbolizer symbolizer({file, {file}});
    const host::symbolize::SymbolTable symbols({file, {file}});
    const auto named = [&](const std::string& name) {
      return *std::ranges::find(symbols.all(), name, &host::symbolize::FunctionSymbol::name);
    };
    const host::symbolize::FunctionSymbol from = named(caller);
    Texts names;
    for (uint64_t at = from.address; at < from.address + from.bytes; ++at) {
      if (const auto called = symbolizer.callee_of(at))
        names.insert(symbolizer.symbolize(named(callee).address, &*called).at(0).function);
    }
    return names;
  }
};
INSTANTIATE_TEST_SUITE_P(Architectures, GccFolding,
                         Values("x86_64-linux-gnu-gcc", "riscv64-linux-gnu-gcc",
                                "aarch64-linux-gnu-gcc", "arm-linux-gnueabihf-gcc"));

TEST_P(GccFolding, NeverGivesOnlyTheTwinsName) {
  build(std::string(GetParam()) + " -g twins.c");
  EXPECT_THAT(names_from("enter", "lock"), ElementsAre("lock"));
  EXPECT_THAT(names_from("leave", "lock"), ElementsAre("unlock"));
  build(std::string(GetParam()) + " -g wrapped_twins.c");
  EXPECT_THAT(names_from("reader", "seal"), ElementsAre("seal or unseal"));
}

TEST_F(Names, AStrippedFunctionIsOneFrameAtItsStart) {
  build("gcc twins.c -fno-ipa-icf", "whole");
  output_of({"strip", "-o", "app", "whole"}, user.options());
  const auto file = host::binaries::ElfFile::open(user.home() / "whole");
  const host::symbolize::SymbolTable symbols({file, {file}});
  const auto unnamed = [&](const std::string& name) {
    const auto symbol =
        std::ranges::find(symbols.all(), name, &host::symbolize::FunctionSymbol::name);
    return fmt::format("app+{:#x}", symbol->address);
  };
  record();
  flamehost({"export", "run.flame", "-f", "perf-script", "-o", "script"});
  flamehost({"export", "run.flame", "-f", "pprof", "-o", "pprof"});
  for (const char* input : {"run.flame", "script", "pprof"}) {
    EXPECT_THAT(below(unnamed("sender"), folded(input)), ElementsAre(unnamed("pack"))) << input;
    EXPECT_THAT(below(unnamed("leave"), folded(input)), ElementsAre(unnamed("unlock"))) << input;
  }
  // The export has kept each sample's own address.
  EXPECT_THAT(below("leave", flamehost({"export", "pprof", "-f", "folded", "-s", "whole"})),
              ElementsAre("unlock"));
}

}  // namespace
}  // namespace flame::test
