#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>

#include "host/profiling/diff/gates.h"
#include "host/profiling/diff/statistics.h"
#include "tests/host/profiling/diff/compared.h"

namespace flame::host::diff {
namespace {

// The expected values are from the exact binomial test, and from a table of Student's t.
TEST(Noise, ScoresAndLimitsAgreeWithTheExactOnes) {
  const auto chance = [](double before, double after) {
    return std::erfc(count_score({before, after}, {1, 1}, false) / std::sqrt(2));
  };
  EXPECT_NEAR(chance(0, 4), 0.125, 0.015);
  EXPECT_NEAR(chance(5, 15), 0.0414, 0.001);
  EXPECT_NEAR(chance(40, 60), 0.0569, 0.001);
  EXPECT_NEAR(Variance(4).limit(0.05), 2 * 1.960, 0.001);
  Variance estimated(0);
  estimated.raise_to(1, 4);
  EXPECT_NEAR(estimated.limit(0.05), 2.776, 0.001);
}

TEST(Noise, AFewHeavyLinesCannotBeJudgedWithoutSeveralRuns) {
  const auto heavy = [](int f) { return folded(fmt::format("m;f {}000000\nm;g 90000000", f)); };
  const Compared once(heavy(10), heavy(20));
  EXPECT_EQ(once.total.at("f").within_noise, std::nullopt);
  EXPECT_EQ(check_growth(once.diff, 1).outcome, GateResult::kFailed);
  const Profiles before{heavy(10), heavy(11), heavy(12)};
  EXPECT_EQ(Compared(before, {heavy(30), heavy(31), heavy(32)}).findings(), Names{"f"});
  EXPECT_EQ(Compared(before, {heavy(11), heavy(12), heavy(14)}).findings(), Names{});
}

// The same `samples` of f, each dealt to many short bursts of running.
model::Profile wall_with(uint64_t samples) {
  model::Profile profile = recorded({{"t", {"f"}, samples}, {"t", {"g"}, 100 - samples}});
  model::Measure wall = model::make_measure(model::MeasureKind::kWall);
  for (size_t row = 0; row < 2; ++row) {
    model::Measure::Row burst = profile.measures[0].row_at(row);
    for (uint64_t left = std::exchange(burst.weight, 101) * 100; left > 0; --left) wall.add(burst);
  }
  profile.measures.push_back(std::move(wall));
  return profile;
}

TEST(Noise, RunningTimeIsAsCertainAsItsSamplesHoweverItIsCut) {
  EXPECT_EQ(Compared(wall_with(20), wall_with(28)).findings(), Names{});
  EXPECT_EQ(Compared(wall_with(20), wall_with(45)).findings(), Names{"f"});
}

TEST(Noise, ALotOfManyBlocksIsManySamples) {
  const auto lots = [](uint64_t bytes, uint64_t blocks) {
    model::Profile profile = recorded({{"t", {"f"}, bytes}, {"t", {"g"}, 40'000'000}});
    model::Measure& measure = profile.measures[0];
    measure.kind = model::MeasureKind::kAlloc;
    measure.unit = support::Unit::kBytes;
    measure.objects = {blocks, 1'000'000};
    return profile;
  };
  EXPECT_EQ(Compared(lots(10'000'000, 100'000), lots(40'000'000, 400'000)).findings(), Names{"f"});
  EXPECT_EQ(Compared(lots(10'000'000, 1), lots(40'000'000, 4)).findings(), Names{});
}

TEST(Noise, AThreadThatWaitsThroughoutHidesNoChange) {
  const auto waits = [](uint64_t lock_us) {
    views::Sketch sketch;
    sketch.profile().measures[0] = model::make_measure(model::MeasureKind::kOffCpu);
    sketch.profile().origin.duration_ns = 10 * base::kNsPerSecond;
    sketch.add("main", {"join"}, 10'000'000);
    for (int i = 0; i < 500; ++i) {
      sketch.add("worker", {"lock"}, lock_us);
      sketch.add("worker", {"poll"}, 19'000 - lock_us);
    }
    for (model::Frame& frame : sketch.profile().frames) frame.state = model::ThreadState::kSleeping;
    return sketch.profile();
  };
  EXPECT_EQ(Compared(waits(400), waits(2000)).findings(), Names{"lock"});
}

}  // namespace
}  // namespace flame::host::diff
