#include <gmock/gmock.h>

#include <random>

#include "host/profiling/diff/agent_samples.h"
#include "host/profiling/diff/gates.h"
#include "host/profiling/model/board_tracks.h"
#include "tests/host/profiling/diff/compared.h"

namespace flame::host::diff {
namespace {

// One thread that runs for `cpu_s` in one stretch.
model::Profile command_taking(double cpu_s, uint64_t hz = 100) {
  model::Profile profile = recorded({{"app", {"main", "work"}, 1}});
  model::Measure& measure = profile.measures[0];
  measure.frequency_hz = hz;
  for (uint64_t i = 1; static_cast<double>(i) + 0.5 < cpu_s * hz; ++i)
    measure.add({i * base::kNsPerSecond / hz, 0, 0, measure.stack[0], 1});
  profile.origin.duration_ns = static_cast<uint64_t>(cpu_s * 1e9);
  profile.origin.extent = model::Extent::kWholeCommand;
  return profile;
}

model::Profile window_of(double cpu_s, uint64_t seconds) {
  model::Profile profile = command_taking(cpu_s);
  profile.origin.duration_ns = seconds * base::kNsPerSecond;
  profile.origin.extent = model::Extent::kWindow;
  return profile;
}

GateResult::Outcome outcome(const Compared& c, double limit = 10) {
  return check_total_cost(c.diff, limit).outcome;
}

std::string refusal(const Compared& c) {
  const GateResult result = check_total_cost(c.diff, 10);
  return result.outcome == GateResult::kUnknown ? result.message : "";
}

TEST(TotalCost, AnEvenSlowdownLeadsTheVerdictAndFailsAtAnyRate) {
  for (const uint64_t hz : {100, 1000}) {
    const Compared c(command_taking(2), command_taking(2.3, hz));
    EXPECT_EQ(c.verdict().at(0), "The total CPU time rose by 15.0%, from 2.00 s to 2.30 s.");
    EXPECT_EQ(outcome(c), GateResult::kFailed);
    EXPECT_EQ(outcome(c, 15), GateResult::kPassed);
    EXPECT_EQ(outcome({command_taking(2), command_taking(2, hz)}, 0), GateResult::kPassed);
  }
}

TEST(TotalCost, TheAgentsOwnWorkOnTheWholeSystemFailsNoGate) {
  const auto gate = [](const std::string& target) {
    const auto board = [&](uint64_t agents_samples) {
      model::Profile profile = recorded(
          {{"app", {"main", "work"}, 1000}, {"flameagent-1a2b", {"send"}, agents_samples}});
      for (model::Thread& thread : profile.threads) thread.process_name = thread.name;
      profile.origin.target = target;
      leave_out_agent(profile);
      return profile;
    };
    return check_growth(Compared(board(10), board(200)).diff, 2).outcome;
  };
  EXPECT_EQ(gate("the whole system"), GateResult::kPassed);
  EXPECT_EQ(gate("process 412"), GateResult::kFailed);
}

TEST(TotalCost, ASavingDoesNotFailTheFunctionsWhoseSharesItRaises) {
  const auto command = [](uint64_t sort, uint64_t print, uint64_t send) {
    model::Profile profile = recorded({{"app", {"main", "sort"}, sort},
                                       {"app", {"main", "print"}, print},
                                       {"app", {"main", "send"}, send}});
    profile.origin.extent = model::Extent::kWholeCommand;
    return profile;
  };
  const model::Profile before = command(6000, 2000, 2000);
  const GateResult saved = check_growth(Compared(before, command(1500, 2030, 1980)).diff, 0.5);
  EXPECT_EQ(saved.outcome, GateResult::kPassed);
  EXPECT_THAT(saved.message, testing::HasSubstr("only because other code got cheaper"));

  const GateResult hidden = check_growth(Compared(before, command(1500, 2000, 3000)).diff, 2);
  EXPECT_EQ(hidden.outcome, GateResult::kFailed);
  EXPECT_THAT(hidden.details, testing::ElementsAre(testing::StartsWith("send: ")));

  // The shares are those of the saving, but the total says that the others grew.
  const Compared grown(before, command(6000, 8000, 8000));
  EXPECT_EQ(check_growth(grown.diff, 2).outcome, GateResult::kFailed);
  EXPECT_THAT(grown.findings(), testing::UnorderedElementsAre("print", "send"));

  // The second saving leaves the share of print as it was.
  const Compared two(before, command(400, 600, 2000));
  EXPECT_EQ(two.findings(), (Names{"sort", "print"}));
  EXPECT_EQ(check_growth(two.diff, 2).outcome, GateResult::kPassed);
}

// One function of 2,000 samples, beside some that have `each`.
model::Profile command_with_parts(int parts, uint64_t each) {
  std::vector<std::tuple<std::string, Names, uint64_t>> stacks{{"app", {"main", "same"}, 2000},
                                                               {"app", {"loader"}, 2}};
  for (int part = 0; part < parts; ++part)
    stacks.push_back({"app", {"main", "part" + std::to_string(part)}, each});
  model::Profile profile = recorded(stacks);
  profile.origin.extent = model::Extent::kWholeCommand;
  return profile;
}

TEST(TotalCost, TellsThatManyFunctionsChangedAndNotTheOneWhoseShareMovedMost) {
  const auto six_parts =
      testing::AllOf(testing::SizeIs(6), testing::Each(testing::StartsWith("part")));
  EXPECT_THAT(Compared(command_with_parts(0, 0), command_with_parts(6, 500)).findings(), six_parts);
  EXPECT_THAT(Compared(command_with_parts(6, 500), command_with_parts(6, 1000)).findings(),
              six_parts);

  const Compared evenly(command_with_parts(300, 10), command_with_parts(300, 5));
  EXPECT_THAT(evenly.verdict().at(0),
              testing::ContainsRegex("same, .* because other code costs less"));
  EXPECT_EQ(check_growth(evenly.diff, 2).outcome, GateResult::kPassed);
}

TEST(TotalCost, ScatteredSamplesAreNoisierThanOneStretch) {
  Both<model::Profile> sides{command_taking(2), command_taking(2.3)};
  for (model::Profile& side : sides) {
    for (uint64_t& time_ns : side.measures[0].time_ns) time_ns *= 10;
  }
  const GateResult result = check_total_cost(Compared(sides[0], sides[1]).diff, 10);
  EXPECT_EQ(result.outcome, GateResult::kPassed);
  EXPECT_THAT(result.message, testing::HasSubstr("but within noise"));
}

TEST(TotalCost, LostSamplesNeedTheKernelsAccount) {
  model::Profile before = command_taking(2);
  model::Profile after = command_taking(2);
  after.lost = 30;
  EXPECT_THAT(refusal({before, after}), testing::HasSubstr("new lacks some of its samples"));
  before.origin.cpu_time = {2'000'000'000, 2'000'000'000};
  after.origin.cpu_time = {2'300'000'000, 2'300'000'000};
  EXPECT_EQ(outcome({before, after}), GateResult::kFailed);
  after.warnings.push_back({std::string(model::kFilteredCode)});
  EXPECT_THAT(refusal({before, after}), testing::HasSubstr("lacks some"))
      << "it counts all threads";
}

TEST(TotalCost, AFixedDurationComparesTheUseOfTheCpu) {
  const Compared c(window_of(2, 10), window_of(4.6, 20));
  EXPECT_EQ(c.verdict().at(0),
            "The total CPU time per second rose by 15.0%, from 200.0 ms to 230.0 ms.");
  EXPECT_EQ(outcome(c), GateResult::kFailed);
  EXPECT_EQ(outcome({window_of(5, 10), window_of(10, 10)}), GateResult::kFailed);
  EXPECT_EQ(outcome({window_of(10, 10), window_of(5, 10)}), GateResult::kPassed);
  EXPECT_THAT(refusal({window_of(8.8, 10), window_of(9.5, 10)}),
              testing::HasSubstr("no time to spare"));
}

TEST(TotalCost, IsRefusedWhereItCannotBeKnown) {
  using testing::HasSubstr;
  const model::Profile whole = command_taking(2);
  EXPECT_THAT(refusal({window_of(10, 10), window_of(10, 10)}), HasSubstr("busy throughout"));
  model::Profile crowded = window_of(5, 10);
  crowded.tracks = std::make_shared<model::BoardTracks>(model::BoardTracks{
      {1}, {{.kind = model::TrackKind::kCpuLoad, .cpus = {0}, .values = {100}}}});
  EXPECT_THAT(refusal({crowded, crowded}), HasSubstr("busy throughout"));
  EXPECT_THAT(refusal({whole, window_of(2, 10)}), HasSubstr("new only a stretch of time"));
  EXPECT_THAT(refusal({whole, folded("main;work 200")}), HasSubstr("new does not say"));
  EXPECT_THAT(refusal({Profiles{whole}, Profiles{whole}, false, {.time = "1,2"}}),
              HasSubstr("--time"));
  model::Profile failed = whole;
  failed.warnings.push_back({"command-failed"});
  EXPECT_THAT(refusal({whole, failed}), HasSubstr("the command failed in new"));
  model::Profile unprivileged = whole;
  unprivileged.warnings.push_back({"user-only"});
  EXPECT_THAT(refusal({unprivileged, whole}), HasSubstr("as the same user"));
}

TEST(TotalCost, ABusyProgramIsComparedSpanBySpan) {
  const auto frames = [](uint32_t count) {
    model::Profile profile = window_of(10, 10);
    profile.spans.push_back({0, 1000, 0, static_cast<uint32_t>(profile.strings.size()), count});
    profile.strings.emplace_back("frame");
    return Profiles{profile};
  };
  EXPECT_EQ(Compared(frames(500), frames(400), false, {.span = "frame"}).verdict().at(0),
            "The total CPU time per span rose by 25.0%, from 20.0 ms to 25.0 ms.");
}

TEST(TotalCost, VariationBetweenRunsSeldomFailsAndDoesNotHideASlowdown) {
  std::mt19937 random(7);
  const auto runs = [&](double cpu_s) {
    Profiles profiles;
    while (profiles.size() < 3)
      profiles.push_back(command_taking(cpu_s * std::normal_distribution(1., 0.03)(random)));
    return profiles;
  };
  int alarms = 0;
  int found = 0;
  for (int round = 0; round < 200; ++round) {
    alarms += outcome({runs(2), runs(2)}, 0) == GateResult::kFailed ? 1 : 0;
    found += outcome({runs(2), runs(2.3)}, 5) == GateResult::kFailed ? 1 : 0;
  }
  EXPECT_LE(alarms, 5);
  EXPECT_GE(found, 180);
}

}  // namespace
}  // namespace flame::host::diff
