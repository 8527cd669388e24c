#include "host/profiling/diff/diff.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <sstream>

#include "host/profiling/diff/matching.h"
#include "host/profiling/export/folded.h"
#include "host/profiling/model/plain_name.h"
#include "tests/host/profiling/diff/compared.h"
#include "tests/support/errors.h"

namespace flame::host::diff {
namespace {

auto figures(const Change& change) {
  return std::tuple(change.before, change.after, change.change, change.status);
}

TEST(Diff, GivesSharesWithTheLargestChangeFirst) {
  const Compared c(folded("main;parse 500\nmain;parse;copy 100\nmain;old 400\n"),
                   folded("main;parse 1000\nmain;parse;copy 500\nmain;fresh 500\n"));
  EXPECT_EQ(c.order, (Names{"old", "fresh", "copy", "parse", "main"}));
  EXPECT_EQ(figures(c.total.at("old")), std::tuple(40, 0, -40, Status::kRemoved));
  EXPECT_EQ(figures(c.total.at("fresh")), std::tuple(0, 25, 25, Status::kAdded));
  EXPECT_EQ(figures(c.total.at("parse")), std::tuple(60, 75, 15, Status::kChanged));
  EXPECT_EQ(figures(c.self.at("parse")), std::tuple(50, 50, 0, Status::kSame));
  EXPECT_EQ(figures(c.total.at("main")), std::tuple(100, 100, 0, Status::kSame));
  EXPECT_EQ(c.stacks(), (Names{"main;old", "main;fresh", "main;parse;copy", "main;parse"}));
}

TEST(Diff, CountsRecursionOnce) {
  const Compared c(folded("m;f;g;f 10\nm;f 10\nm;h 80\n"), folded("m;f;f;f 50\nm;h;f 50\n"));
  EXPECT_EQ(figures(c.total.at("f")), std::tuple(20, 100, 80, Status::kChanged));
}

TEST(Diff, DropsCompilerSuffixesAndNothingElse) {
  for (const char* name :
       {"f.isra.0", "f.constprop.1.isra.0", "f.part.2", "f.cold", "f.cold.12", "f.lto_priv.0",
        "f.llvm.123", "f [clone .isra.0] [clone .cold]", "f::h0123456789abcdef",
        "f::h0123456789abcdef.llvm.9D1C", "f.__uniq.1234", "f.part.0.cold", "f.isra.0_[i]"}) {
    EXPECT_EQ(model::plain_name(name).name, "f") << name;
  }
  for (const char* name : {"main.part", "main.func1.2", "ns::hash", "operator[]", ".cold",
                           "f.colder", "libm.so.6", "f[abi:cxx11]"}) {
    EXPECT_EQ(model::plain_name(name).name, name);
  }
}

TEST(Diff, MatchesAcrossARebuild) {
  const Compared c(recorded({{"worker-1", {"main", "f", "g_[i]"}, 30},
                             {"worker-1", {"main", "h"}, 10},
                             {"worker-2", {"main", "libz.so.1.2+0x10", "libz.so.1.2+0x20"}, 60}}),
                   recorded({{"worker-7", {"main", "f.isra.0", "g"}, 60},
                             {"worker-7", {"main", "h", "h.part.0"}, 20},
                             {"worker-2", {"main", "libz.so.1.3+0x99"}, 120}}));
  EXPECT_TRUE(c.all_same());
  EXPECT_EQ(c.stacks(),
            (Names{"worker-*;main;f;g", "worker-*;main;h", "worker-*;main;libz.so (no symbols)"}));
  EXPECT_TRUE(c.warns("merged per module"));
}

TEST(Diff, MatchesARenamedProgramAndAChangedPid) {
  const model::Profile old = recorded({{"old", {"main", "f"}, 5}});
  for (const model::Profile& after :
       {recorded({{"new", {"main", "f"}, 5}}), folded("new;main;f 5"), folded("main;f 5")}) {
    const Compared c(old, after);
    EXPECT_TRUE(c.all_same());
    EXPECT_TRUE(c.warns("share no thread name"));
  }
  EXPECT_TRUE(Compared(folded("app-412/413;f 5"), folded("app-97/99;f 5")).all_same());
  EXPECT_TRUE(Compared(folded("stage1;f 5"), folded("stage2;f 5")).warns("no first frame"));
}

TEST(Diff, KeepsAKernelFunctionApartFromItsNamesake) {
  const Compared c(folded("m;memcpy 5"), folded("m;memcpy_[k] 5"));
  EXPECT_EQ(c.total.at("memcpy").status, Status::kRemoved);
  EXPECT_EQ(c.total.at("memcpy_[k]").status, Status::kAdded);
}

TEST(Diff, TakesAFewHeavyWeightsForAFewSamples) {
  Both<model::Profile> sides{recorded({{"t", {"f"}, 4000}, {"t", {"g"}, 6000}}),
                             recorded({{"t", {"f"}, 6000}, {"t", {"g"}, 4000}})};
  EXPECT_EQ(Compared(sides[0], sides[1]).total.at("f").within_noise, false);
  for (model::Profile& side : sides) side.measures[0].unit = support::Unit::kBytes;
  EXPECT_EQ(Compared(sides[0], sides[1]).total.at("f").within_noise, true);
}

TEST(Diff, ComparesTimeAcrossRates) {
  model::Profile slow = recorded({{"t", {"f"}, 100}, {"t", {"g"}, 100}, {"t", {"h"}, 100}});
  model::Profile fast = recorded({{"t", {"f"}, 1000}, {"t", {"g"}, 3000}, {"t", {"h"}, 1100}});
  slow.measures[0].frequency_hz = 100;
  fast.measures[0].frequency_hz = 0;
  fast.measures[0].period = 1'000'000;
  const Compared c(slow, fast, true);
  EXPECT_EQ(c.diff.shown.unit.name(), "ms");
  EXPECT_EQ(figures(c.total.at("f")), std::tuple(1000, 1000, 0, Status::kSame));
  EXPECT_EQ(figures(c.total.at("g")), std::tuple(1000, 3000, 2000, Status::kChanged));
  EXPECT_EQ(c.total.at("g").within_noise, false);
  EXPECT_EQ(c.total.at("h").within_noise, true);

  EXPECT_TRUE(Compared(slow, folded("t;f 1"), true).warns("at the same rate"));
  fast.measures[0].name = "cache-misses";
  EXPECT_TRUE(Compared(slow, fast).warns("cpu-clock before, cache-misses after"));
  const std::string error = test::error_of([&] { return Compared(slow, fast, true).order; });
  EXPECT_TRUE(error.starts_with("old is in ms and new in cache-misses")) << error;
}

TEST(Diff, ComparesTimeAcrossUnits) {
  Both<model::Profile> sides{recorded({{"t", {"f"}, 2'000}}), recorded({{"t", {"f"}, 3'000'000}})};
  sides[0].measures[0].unit = support::Unit::kMicroseconds;
  sides[1].measures[0].unit = support::Unit::kNanoseconds;
  const Compared c(sides[0], sides[1], true);
  EXPECT_EQ(c.diff.shown.unit.name(), "ms");
  EXPECT_NEAR(c.total.at("f").change, 1, 1e-9);
}

TEST(Diff, RefusesAnEmptySide) {
  const std::string error =
      test::error_of([] { return Compared(folded("m;f 1"), recorded({})).order; });
  EXPECT_TRUE(error.starts_with("new has no samples")) << error;
}

model::Profile random_profile(std::mt19937& random) {
  const Names pool{"a",     "b",       "a.cold",     "c.isra.0", "c_[i]",
                   "d_[k]", "app+0x1", "f<[u8; 4]>", "\x1b[0m",  "app"};
  const Names comms{"app", "w-1", "w-2", "a;b", ""};
  views::Sketch sketch;
  for (size_t stacks = 1 + random() % 12; stacks > 0; --stacks) {
    Names names(1 + random() % 5);
    for (std::string& name : names) name = pool[random() % pool.size()];
    if (random() % 8 == 0) names[0] = "[truncated]";
    sketch.add(comms[random() % comms.size()], names, 1 + random() % 200);
  }
  return sketch.profile();
}

TEST(DiffProperty, AProfileEqualsItselfAndItsExport) {
  std::mt19937 random(4);
  for (int round = 0; round < 200; ++round) {
    const model::Profile profile = random_profile(random);
    std::ostringstream text;
    exporter::write_folded(text, profile, profile.measures[0]);
    const Compared itself(profile, profile);
    const Compared exported(profile, folded(text.str()));
    ASSERT_TRUE(itself.all_same()) << text.str();
    ASSERT_TRUE(exported.all_same()) << text.str();
    ASSERT_EQ(exported.order, itself.order) << text.str();
  }
}

TEST(DiffProperty, SwappingTheSidesNegates) {
  std::mt19937 random(5);
  for (int round = 0; round < 200; ++round) {
    const model::Profile first = random_profile(random);
    const model::Profile second = random_profile(random);
    const Compared forward(first, second, round % 2 == 1);
    const Compared back(second, first, round % 2 == 1);
    ASSERT_EQ(forward.total.size(), back.total.size());
    for (const auto& [name, change] : forward.total) {
      const Change& opposite = back.total.at(name);
      ASSERT_EQ(change.change, -opposite.change) << name;
      ASSERT_EQ(forward.self.at(name).change, -back.self.at(name).change) << name;
      ASSERT_EQ(change.status == Status::kAdded, opposite.status == Status::kRemoved) << name;
      ASSERT_EQ(change.within_noise, opposite.within_noise) << name;
    }
  }
}

}  // namespace
}  // namespace flame::host::diff
