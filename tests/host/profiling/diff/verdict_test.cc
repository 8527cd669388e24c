#include <fmt/format.h>
#include <gmock/gmock.h>

#include <sstream>

#include "host/profiling/diff/writers.h"
#include "tests/host/profiling/diff/compared.h"
#include "tests/support/errors.h"

namespace flame::host::diff {
namespace {

using testing::Contains;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// "main;a;b {}" with the first weight before, and the second after.
Compared with_weights(const std::vector<std::tuple<std::string, int, int>>& stacks) {
  Both<std::string> texts;
  for (const auto& [stack, before, after] : stacks) {
    texts[kBefore] += fmt::format("{} {}\n", stack, before);
    texts[kAfter] += fmt::format("{} {}\n", stack, after);
  }
  return {folded(texts[kBefore]), folded(texts[kAfter])};
}

std::string svg_of(const Compared& c) {
  std::ostringstream out;
  write_diff_svg(out, c.diff, "");
  return out.str();
}

TEST(Verdict, NamesTheFunctionButNotItsCallersOrThoseThatMadeRoom) {
  const Compared c = with_weights({{"main;loop;parse;spin", 4000, 4000},
                                   {"main;loop;send;frame;checksum;spin", 1000, 2500},
                                   {"main;loop;send;frame", 20, 20},
                                   {"main;loop;send;emit;spin", 4980, 4980}});
  EXPECT_EQ(c.verdict().at(0),
            "Grew beyond noise: checksum, from 10.00% to 21.74% (+11.74), mostly in spin.");
  EXPECT_EQ(c.verdict().at(1), "That also explains the change in 4 other functions.");
}

TEST(Verdict, NamesACallerWhoseCalleesGrewAlike) {
  const auto stages = [](int third) {
    return with_weights({{"m;stage;a", 1000, 2000},
                         {"m;stage;b", 1000, 2000},
                         {"m;stage;c", 1000, third},
                         {"m;x", 4000, 4000},
                         {"m;y", 4000, 4000}})
        .findings();
  };
  EXPECT_EQ(stages(2000), Names{"stage"});
  EXPECT_THAT(stages(1000), testing::UnorderedElementsAre("a", "b"));
}

TEST(Verdict, NamesAChangeThatAClearerOneHides) {
  const Compared c = with_weights(
      {{"m;big", 100, 5100}, {"m;hidden", 500, 1000}, {"m;x", 2500, 2500}, {"m;y", 2400, 2400}});
  EXPECT_EQ(c.findings(), (Names{"big", "hidden"}));
  EXPECT_EQ(c.verdict().at(1),
            "Grew beyond noise: hidden, from 9.26% to 16.95% (+7.69) once the clearer changes are "
            "set aside.");
}

TEST(Verdict, NamesTheFewThatGrewRatherThanTheManyThatMadeRoom) {
  std::vector<std::tuple<std::string, int, int>> stacks{{"m;large", 9000, 9000}};
  for (int id = 0; id < 30; ++id)
    stacks.emplace_back(fmt::format("m;{}{}", id < 6 ? "grew" : "same", id), 900,
                        id < 6 ? 2700 : 900);
  for (int id = 0; id < 50; ++id) stacks.emplace_back(fmt::format("m;rare{}", id), 1, 1);
  EXPECT_THAT(with_weights(stacks).findings(),
              testing::AllOf(testing::SizeIs(6), testing::Each(testing::StartsWith("grew"))));
}

TEST(Verdict, TellsAFunctionsOwnCodeFromItsCallees) {
  const Compared c = with_weights({{"m;f", 200, 700}, {"m;f;g", 3000, 3000}, {"m;h", 6800, 6800}});
  EXPECT_THAT(c.verdict().at(0), HasSubstr("f itself, from 2.00% to 6.67%"));
}

TEST(Verdict, NamesWhereNewCodeBeginsAndWhoCallsALibrary) {
  EXPECT_EQ(with_weights({{"m;fresh;helper;leaf", 0, 500}, {"m;f", 5000, 5000}}).findings(),
            Names{"fresh"});
  EXPECT_EQ(
      with_weights({{"m;match;std::regex;std::compile", 100, 900}, {"m;f", 5000, 5000}}).findings(),
      Names{"match"});
  const Compared c = with_weights({{"m;save;write_[k]", 100, 700},
                                   {"m;save", 4000, 4000},
                                   {"m;log;write_[k]", 100, 100},
                                   {"m;log", 4000, 4000}});
  EXPECT_THAT(c.verdict().at(0), ContainsRegex("write \\[k\\], from .*, mostly under save\\.$"));
}

// `caller` of the user's calls `library`, which its toolchain put into the same binary.
model::Profile build_calling(const char* library, const char* its_source, uint64_t samples) {
  views::Sketch sketch;
  model::ProfileBuilder& builder = sketch.builder();
  sketch.profile().modules.push_back(
      {.path = "/bin/app", .status = model::SymbolStatus::kDebugInfo});
  const auto call = [&](model::StackId stack, const char* name, const char* file) {
    return builder.stack(
        stack, builder.frame(
                   {.function = builder.string(name), .file = builder.string(file), .module = 0}));
  };
  const model::StackId caller = call(model::kEmptyStack, "caller", "/src/app");
  const model::ThreadId thread = builder.thread({1, 1, builder.string("app")});
  sketch.profile().measures[0].add({0, thread, 0, caller, 5000});
  sketch.profile().measures[0].add({0, thread, 0, call(caller, library, its_source), samples});
  return sketch.profile();
}

TEST(Verdict, NamesTheUsersCallerOfAnyToolchainsCode) {
  for (const auto& [name, file] : {std::pair("core::slice::sort", "/rustc/1/library/core/sort.rs"),
                                   {"boost::sort", "/usr/include/boost/sort.hpp"},
                                   {"deflate", ""}}) {
    const Compared c(build_calling(name, file, 100), build_calling(name, file, 900));
    EXPECT_THAT(c.verdict().at(0), testing::EndsWith("mostly under caller.")) << name;
  }
}

TEST(Verdict, IsNotBuriedUnderMinorWarnings) {
  const Compared c = with_weights({{"m;f", 999, 500}, {"[truncated];f", 1, 500}});
  const views::BriefCaveats brief = brief_diff_caveats(c.diff);
  EXPECT_THAT(brief.shown, testing::ElementsAre(HasSubstr("After: 50.0% of stacks")));
  EXPECT_THAT(brief.others, testing::ElementsAre(HasSubstr("Before: 0.")));
  EXPECT_THAT(svg_of(c), HasSubstr("--all-warnings lists 1 more warning"));
  EXPECT_EQ(diff_caveats(c.diff).size(), 2U);
}

TEST(Verdict, SaysHowSmallAChangeWouldHaveShown) {
  const Compared c = with_weights({{"m;f", 2500, 2520}, {"m;g", 2500, 2480}});
  EXPECT_EQ(c.verdict().at(0), "No function's share changed beyond noise.");
  EXPECT_THAT(c.verdict().at(1), ContainsRegex("a change of 3\\.. points in any function, or a new "
                                               "function of 0\\..%"));
  EXPECT_THAT(with_weights({{"m;f", 1, 2}, {"m;g", 2, 1}}).verdict().at(1), HasSubstr("too few"));
}

TEST(Verdict, NoiseIsQuietAndComesLast) {
  const Compared c =
      with_weights({{"m;f", 2500, 2560}, {"m;g", 2496, 2396}, {"m;rare", 4, 0}, {"m;real", 0, 44}});
  const std::string svg = svg_of(c);
  EXPECT_THAT(svg, HasSubstr("Grew beyond noise: real"));
  EXPECT_THAT(svg, ContainsRegex("class=\"added\"[^>]*&#10;\\+ real"));
  EXPECT_THAT(svg, ContainsRegex("class=\"noise\"[^>]*\"rare&#10;rare\""));
  std::ostringstream table;
  write_diff_table(table, c.diff, {});
  EXPECT_THAT(table.str(), ContainsRegex("added +real\n[^\n]*noise +g\n.*~-0.08 +noise +rare\n"));
}

TEST(Verdict, NoZeroHasASign) {
  const Compared c = with_weights({{"m;f", 50'000, 50'000}, {"m;g", 50'000, 50'001}});
  EXPECT_EQ(change_text(c.diff.shown, c.total.at("f")), "~0.00");
  EXPECT_THAT(svg_of(c), Not(ContainsRegex("[-+]0\\.00")));
  EXPECT_EQ(change_text({.absolute = true, .is_live_heap = true}, {1, 0.7, -0.3, Status::kChanged}),
            "0");
}

struct Program {
  std::string path;
  Names functions;
  uint64_t samples = 100;
  std::string thread;  // If it is not named as its process is.
};

model::Profile board_with(const std::vector<Program>& programs) {
  views::Sketch sketch;
  model::ProfileBuilder& builder = sketch.builder();
  for (const auto& [path, functions, samples, thread] : programs) {
    const auto module = static_cast<uint32_t>(sketch.profile().modules.size());
    sketch.profile().modules.push_back({path, path});
    model::StackId stack = model::kEmptyStack;
    for (const std::string& name : functions)
      stack =
          builder.stack(stack, builder.frame({.function = builder.string(name), .module = module}));
    const model::StringId comm = builder.string(path.substr(path.rfind('/') + 1));
    const model::StringId name = thread.empty() ? comm : builder.string(thread);
    sketch.profile().measures[0].add(
        {0, builder.thread({module, module, name, comm}), 0, stack, samples});
  }
  return sketch.profile();
}

TEST(Programs, EachHasItsOwnWork) {
  std::vector<Program> programs;
  programs.reserve(40);
  for (int i = 0; i < 40; ++i)
    programs.push_back({fmt::format("/bin/prog{}", i), {"main", "work"}, 100, "worker"});
  const model::Profile before = board_with(programs);
  programs[17].samples = 300;
  const Compared c(before, board_with(programs));
  EXPECT_EQ(c.findings(), Names{"work (prog17)"});
  EXPECT_EQ(rows_by_function(c.diff).at(0).function.module, "prog17");
  EXPECT_EQ(c.total.at("work (prog39)").within_noise, true);
  EXPECT_EQ(c.stacks().at(0), "worker (prog17);main;work");
  EXPECT_THAT(svg_of(c), HasSubstr("data-names=\"worker (prog17)&#10;"));

  programs[17] = {"/bin/another", {"main", "work"}};
  const Compared replaced(before, board_with(programs));
  EXPECT_EQ(replaced.total.at("work (prog17)").status, Status::kRemoved);
  EXPECT_EQ(replaced.total.at("work (another)").status, Status::kAdded);
}

TEST(Programs, AreFollowedToAnotherNameOrDirectory) {
  const Program shell{"/bin/sh", {"main", "evaluate"}};
  const auto board = [&](const char* path) {
    return board_with({shell, {path, {"main", "parse"}}});
  };
  EXPECT_TRUE(Compared(board("/old/app"), board("/new/app")).all_same());
  const Compared renamed(board("/bin/stable"), board("/bin/trial"));
  EXPECT_TRUE(renamed.all_same());
  EXPECT_TRUE(renamed.warns("stable is taken to have become trial"));
  EXPECT_THAT(renamed.order, Contains("main (trial)"));
  EXPECT_EQ(Compared(board("/bin/app"), board("/lib/libapp.so.1")).total.at("parse").status,
            Status::kSame);
}

TEST(Repeats, AreSummedAndAmountsAreThoseOfOneRun) {
  const auto run = [](uint64_t f) {
    return f % 2 == 0 ? recorded({{"t", {"m", "f"}, f}, {"t", {"m", "g"}, 99}})
                      : recorded({{"t", {"m", "g"}, 99}, {"t", {"m", "f"}, f}});
  };
  const Compared c({run(98), run(99), run(100)}, Profiles{run(198)}, /*absolute=*/true);
  EXPECT_NEAR(c.total.at("f").before, 1000, 1e-6);
  EXPECT_NEAR(c.total.at("f").after, 2000, 1e-6);
  EXPECT_EQ(c.total.at("g").status, Status::kSame);

  model::Profile faster = run(99);
  faster.measures[0].frequency_hz = 999;
  EXPECT_THAT(test::error_of([&] {
                Compared({run(99), faster}, Profiles{run(99)});
              }),
              HasSubstr("the same format, event and rate"));
  EXPECT_THAT(test::error_of([&] {
                Compared({run(99), recorded({})}, Profiles{run(99)});
              }),
              HasSubstr("old has no samples"));
}

}  // namespace
}  // namespace flame::host::diff
