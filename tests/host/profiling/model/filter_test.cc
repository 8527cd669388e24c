#include "host/profiling/model/filter.h"

#include <gmock/gmock.h>

#include <random>

#include "tests/host/profiling/views/sketch.h"
#include "tests/support/errors.h"

namespace flame::host::model {
namespace {

using testing::HasSubstr;

// Weights are bits, so a total tells which samples were kept. Sample N is at N seconds, on CPU N.
Profile recording() {
  views::Sketch sketch;
  sketch.add("gateway", {"main", "parse", "malloc"}, 1);
  sketch.add("a-very-long-thr", {"start", "send", "write_[k]"}, 2);
  sketch.add("sh", {"main", "malloc"}, 4);
  sketch.add("a,b", {}, 8);
  Profile& profile = sketch.profile();
  for (uint32_t i = 0; i < 4; ++i) {
    profile.threads[i].pid = i < 2 ? 10 : 12;
    profile.threads[i].tid = 10 + i;
    profile.threads[i].process_name = profile.threads[i < 2 ? 0 : 2].name;
    profile.measures[0].time_ns[i] = i * 1'000'000'000ULL;
    profile.measures[0].cpu[i] = i;
  }
  return profile;
}

Profile bare_stacks() {
  Profile profile = recording();
  profile.threads = {kNoThread};
  profile.measures[0].thread.assign(4, 0);
  return profile;
}

Profile filtered(const FilterFlags& flags, Profile profile = recording()) {
  Filter(flags).apply(profile, "run.flame");
  check_valid(profile);
  return profile;
}

uint64_t kept(const FilterFlags& flags, Profile profile = recording()) {
  return total_weight(filtered(flags, std::move(profile)).measures[0]);
}

TEST(Filter, OnlyATimeRangeCutsGaps) {
  constexpr uint64_t kMs = 1'000'000;
  Profile profile = recording();
  for (const uint64_t ms : {100, 900, 1'500, 2'400, 2'500}) {
    profile.gaps.push_back({.from_ns = ms * kMs, .to_ns = (ms + 200) * kMs, .count = 20});
  }
  EXPECT_EQ(filtered({.pids = {"10"}}, profile).gaps.size(), 5);
  const auto gap = [](uint64_t from_ns, uint64_t to_ns, uint64_t count) {
    return testing::FieldsAre(from_ns, to_ns, MissingSamples::Cause::kLink, count);
  };
  EXPECT_THAT(
      filtered({.time = "1,2.5"}, profile).gaps,
      testing::ElementsAre(gap(1'000 * kMs, 1'100 * kMs, 0), gap(1'500 * kMs, 1'700 * kMs, 20),
                           gap(2'400 * kMs, 2'500 * kMs - 1, 0)));
}

TEST(ProfileBuilder, ForgetsGapsWithTheirTimes) {
  ProfileBuilder builder;
  builder.profile().gaps = {{.from_ns = 1, .to_ns = 5}, {.from_ns = 4, .to_ns = 6}};
  builder.forget_through(5);
  EXPECT_THAT(builder.profile().gaps,
              testing::ElementsAre(testing::Field(&MissingSamples::to_ns, 6)));
}

TEST(Filter, ChoosesTasksByIdOrName) {
  EXPECT_EQ(kept({.pids = {"10"}}), 3);
  EXPECT_EQ(kept({.tids = {"10,12", "13"}}), 13);
  EXPECT_EQ(kept({.comms = {"gateway,sh"}}), 5);
  EXPECT_EQ(kept({.comms = {"a,b"}}), 8);
  EXPECT_EQ(kept({.comms = {"a-very-long-thread-name"}}), 2);
  EXPECT_EQ(kept({.processes = {"gateway"}}), 3);
  EXPECT_EQ(kept({.processes = {"12"}}), 12);
  EXPECT_EQ(kept({.threads = {"sh,11"}}), 6);
}

TEST(Filter, ATimeRangeHoldsItsStartButNotItsEnd) {
  for (const char* range : {"1,3", "1s-3s", "500ms, 2.5", "1000000us,0.05min"}) {
    EXPECT_EQ(kept({.time = range}), 6) << range;
  }
  EXPECT_EQ(kept({.time = "2,"}), 12);
  EXPECT_EQ(kept({.time = ",2"}), 3);
}

TEST(Filter, ASampleMustPassEveryFilterAndTheAccountSaysSo) {
  const Profile profile = filtered({.cpus = "0,2-3", .focus = "^mal", .ignore = "parse"});
  EXPECT_EQ(profile.measures[0].cpu, std::vector<uint32_t>{2});
  ASSERT_EQ(profile.warnings.size(), 1);
  EXPECT_EQ(profile.warnings[0].text,
            "filtered by --cpu 0,2-3 --focus '^mal' --ignore 'parse': kept 26.7% of the samples "
            "(4 of 15)");
  EXPECT_TRUE(filtered({}).warnings.empty());
}

TEST(Filter, OneThatMatchesNothingListsWhatThereIs) {
  const auto said = [](const FilterFlags& flags) { return filtered(flags).warnings.at(1).text; };
  EXPECT_EQ(said({.pids = {"7"}}),
            "--pid 7 leaves no sample of run.flame; its processes are sh (12), gateway (10)");
  EXPECT_THAT(said({.cpus = "9"}), HasSubstr("CPUs 0-3"));
  EXPECT_THAT(said({.time = "9,"}), HasSubstr("from 0.000 s to 3.000 s"));
  EXPECT_THAT(said({.focus = "free"}), HasSubstr("malloc, write"));
}

TEST(Filter, BareStacksAnswerOnlyForNames) {
  EXPECT_EQ(kept({.comms = {"main"}}, bare_stacks()), 5);
  for (const FilterFlags& flags : std::vector<FilterFlags>{{.pids = {"1"}},
                                                           {.processes = {"a"}},
                                                           {.threads = {"0"}},
                                                           {.cpus = "0"},
                                                           {.time = "0,1"}}) {
    EXPECT_THAT(test::error_of([&] { filtered(flags, bare_stacks()); }),
                HasSubstr("needs a recording"));
  }
}

TEST(Filter, AMalformedValueIsWrongUsage) {
  for (const FilterFlags& flags : std::vector<FilterFlags>{{.pids = {"gateway"}},
                                                           {.tids = {","}},
                                                           {.cpus = "3-1"},
                                                           {.time = "2"},
                                                           {.time = "2,1"},
                                                           {.time = "1x,2"},
                                                           {.time = "nan,2"},
                                                           {.time = "-1,2"},
                                                           {.focus = "f("},
                                                           {.ignore = "*"}}) {
    EXPECT_THROW(filtered(flags), base::UsageError);
  }
}

TEST(Filter, MatchesAVeryLongName) {
  views::Sketch sketch;
  sketch.add("app", {std::string(1 << 20, 'a') + "z"}, 1);
  EXPECT_EQ(kept({.focus = "^(a|b)*z$"}, sketch.profile()), 1);
}

TEST(Filter, FocusAndIgnoreSplitTheWeightExactly) {
  std::mt19937_64 random(4);
  const auto letter = [&] { return std::string(1, static_cast<char>('a' + random() % 8)); };
  for (int round = 0; round < 200; ++round) {
    const std::string first = letter();
    const std::string last = letter();
    views::Sketch sketch;
    uint64_t matching = 0;
    for (size_t rows = random() % 30; rows > 0; --rows) {
      std::vector<std::string> names(random() % 6);
      bool matches = false;
      for (std::string& name : names) {
        name = letter() + letter();
        matches |= name.starts_with(first) || name.ends_with(last);
      }
      const uint64_t weight = random() >> 8;
      sketch.add(letter(), names, weight);
      if (matches) matching += weight;
    }
    const std::string regex = "^" + first + "|" + last + "$";
    ASSERT_EQ(kept({.focus = regex}, sketch.profile()), matching);
    ASSERT_EQ(kept({.ignore = regex}, sketch.profile()), total_weight(sketch.measure()) - matching);
  }
}

}  // namespace
}  // namespace flame::host::model
