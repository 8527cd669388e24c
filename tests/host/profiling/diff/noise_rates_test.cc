// The rates of false alarms and of real changes found, over seeded draws from known profiles.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <random>

#include "host/profiling/diff/gates.h"
#include "tests/host/profiling/diff/compared.h"

namespace flame::host::diff {
namespace {

constexpr size_t kFunctions = 200;
constexpr int kSamples = 5000;

// docs/diff.md has the rates with FLAME_NOISE_ROUNDS=500.
int rounds() {
  const char* asked = std::getenv("FLAME_NOISE_ROUNDS");
  return asked != nullptr ? std::atoi(asked) : 100;
}

enum class Shape : uint8_t { kFlat, kZipf, kNested };
using Shares = std::vector<double>;

// Functions f0 to f199, each with a share of its own. Nested, they are a binary tree with Zipf's
// shares, so that the totals overlap.
class Truth {
 public:
  explicit Truth(Shape shape) {
    model::ProfileBuilder builder;
    const auto call = [&](model::StackId caller, const std::string& name) {
      return builder.stack(caller, builder.frame({.function = builder.string(name)}));
    };
    builder.thread({1, 1, builder.string("app")});
    const model::StackId main = call(model::kEmptyStack, "main");
    stacks_.resize(kFunctions);
    // The heaviest are leaves.
    for (size_t place = 0; place < kFunctions; ++place) {
      const size_t id = kFunctions - 1 - place;
      const bool has_caller = shape == Shape::kNested && place > 0;
      stacks_[id] = call(has_caller ? stacks_[kFunctions - 1 - (place - 1) / 2] : main,
                         fmt::format("f{}", id));
      shares.push_back(shape == Shape::kFlat ? 1 : 1. / (place + 1));
    }
    set_share(shares, 0, shares[0] / std::reduce(shares.begin(), shares.end()));
    builder.profile().measures.push_back({.name = "cpu-clock", .frequency_hz = 99});
    empty_ = builder.profile();
  }

  // The others keep their proportions.
  static void set_share(Shares& shares, size_t id, double share) {
    const double others = std::reduce(shares.begin(), shares.end()) - shares[id];
    for (double& other : shares) other *= (1 - share) / others;
    shares[id] = share;
  }

  model::Profile draw(const Shares& from, int samples = kSamples) {
    model::Profile profile = empty_;
    double rest = std::reduce(from.begin(), from.end());
    for (size_t id = 0; id < kFunctions; ++id) {
      const double chance = id + 1 < kFunctions ? std::min(from[id] / rest, 1.) : 1;
      const int count = std::binomial_distribution(samples, chance)(random);
      if (count > 0) profile.measures[0].add({0, 0, 0, stacks_[id], static_cast<uint64_t>(count)});
      samples -= count;
      rest -= from[id];
    }
    return profile;
  }

  // Each sample is a row, whose weight is drawn too.
  model::Profile draw_weighted(const Shares& from, const model::Measure& kind,
                               const std::function<double(size_t id)>& weight_of) {
    model::Profile profile = draw(from, 1000);
    for (model::Frame& frame : profile.frames) frame.state = model::ThreadState::kSleeping;
    const model::Measure counts = std::exchange(profile.measures[0], kind);
    for (size_t row = 0; row < counts.size(); ++row) {
      const size_t id = std::ranges::find(stacks_, counts.stack[row]) - stacks_.begin();
      for (uint64_t i = 0; i < counts.weight[row]; ++i) {
        profile.measures[0].add(
            {0, 0, 0, counts.stack[row], 1 + static_cast<uint64_t>(weight_of(id))});
      }
    }
    return profile;
  }

  // In each run, the cost of the first `varied` functions has a factor of its own.
  Profiles draw_runs(const Shares& from, size_t runs, size_t varied, double deviation) {
    Profiles profiles;
    while (profiles.size() < runs) {
      Shares own = from;
      for (size_t id = 0; id < varied; ++id)
        own[id] *= std::lognormal_distribution(0., deviation)(random);
      profiles.push_back(draw(own));
    }
    return profiles;
  }

  Shares shares;
  std::mt19937 random{23};

 private:
  std::vector<model::StackId> stacks_;
  model::Profile empty_;
};

// In percent.
double rate_of(const std::string& what, const std::function<bool()>& happens) {
  int times = 0;
  for (int round = 0; round < rounds(); ++round) times += happens() ? 1 : 0;
  const double rate = 100. * times / rounds();
  fmt::print("{:5.1f}%  {}\n", rate, what);
  return rate;
}

bool raises_alarm(const Judged& c) {
  return !c.findings().empty() || check_growth(c.diff, 0).outcome != GateResult::kPassed;
}

bool finds(const Judged& c, size_t id) {
  return std::ranges::count(c.findings(), fmt::format("f{}", id)) > 0 &&
         check_growth(c.diff, 0.5).outcome == GateResult::kFailed;
}

constexpr std::pair<Shape, const char*> kShapes[] = {
    {Shape::kFlat, "flat"}, {Shape::kZipf, "Zipf"}, {Shape::kNested, "nested"}};

// One case has too few rounds to tell 3% from 5%, so that limit is on their mean.
void expect_few_alarms(const std::vector<double>& rates) {
  EXPECT_LE(std::reduce(rates.begin(), rates.end()) / rates.size(), 5);
  EXPECT_THAT(rates, testing::Each(testing::Le(8)));
}

TEST(NoiseRates, AnUnchangedProgramRaisesAnAlarmAtMostOnceInTwenty) {
  std::vector<double> rates;
  for (const auto& [shape, name] : kShapes) {
    for (const int after : {kSamples, 300}) {
      Truth truth(shape);
      rates.push_back(rate_of(fmt::format("alarms, {}, {} samples after", name, after), [&] {
        return raises_alarm({truth.draw(truth.shares), truth.draw(truth.shares, after)});
      }));
    }
  }
  expect_few_alarms(rates);
}

double rate_of_finding(Shape shape, const char* name, double base, double change = 0.03) {
  Truth truth(shape);
  // In Zipf's profile, the first has 17% by itself.
  const size_t id = base < 0.15 ? 7 : 0;
  Truth::set_share(truth.shares, id, base);
  Shares after = truth.shares;
  Truth::set_share(after, id, base + change);
  return rate_of(fmt::format("found, {}, {:.1f} points from {}%", name, 100 * change, 100 * base),
                 [&] {
                   return finds({truth.draw(truth.shares), truth.draw(after)}, id);
                 });
}

TEST(NoiseRates, ThreePointsInFiveThousandSamplesAreFoundNineTimesInTen) {
  for (const auto& [shape, name] : kShapes) {
    for (const double base : {0.01, 0.1})
      EXPECT_GE(rate_of_finding(shape, name, base), 90) << name << " " << base;
  }
}

// There, 3 points are only 3 to 3.6 standard deviations. Even a single test at the 5% level would
// find them only 85% of the time at 50%.
TEST(NoiseRates, ALargeShareNeedsTheChangeThatTheVerdictNames) {
  for (const auto& [shape, name] : kShapes) {
    for (const double base : {0.2, 0.5}) EXPECT_GE(rate_of_finding(shape, name, base), 55);
    Truth truth(shape);
    Truth::set_share(truth.shares, 0, 0.5);
    const model::Profile profile = truth.draw(truth.shares);
    const double points = Compared(profile, profile).diff.verdict.shown_in_any.value_or(0);
    EXPECT_THAT(points, testing::AllOf(testing::Gt(3), testing::Lt(5)));
    EXPECT_GE(rate_of_finding(shape, name, 0.5, points / 100), 85);
  }
}

// Every other share moves with it.
TEST(NoiseRates, OneLargeChangeBlamesNoOtherFunction) {
  std::vector<double> rates;
  for (const auto& [shape, name] : kShapes) {
    Truth truth(shape);
    Shares costly = truth.shares;
    Truth::set_share(costly, 7, 0.6);
    for (const bool grows : {true, false}) {
      const std::string what =
          fmt::format("others blamed, {}, one {}", name, grows ? "grows" : "shrinks");
      rates.push_back(rate_of(what, [&] {
        return Judged(truth.draw(grows ? truth.shares : costly),
                      truth.draw(grows ? costly : truth.shares))
                   .findings() != Names{"f7"};
      }));
    }
  }
  expect_few_alarms(rates);
}

// Its callees grow with it.
TEST(NoiseRates, AFunctionThatIsCalledMoreOftenIsBlamedItself) {
  std::mt19937 random(23);
  const auto draw = [&](double calls) {
    std::string text;
    for (int id = 0; id < 20; ++id) {
      text += fmt::format("app;main;often;part{} {}\n", id,
                          std::poisson_distribution(100 * calls)(random));
      text += fmt::format("app;main;other{} {}\n", id, std::poisson_distribution(1000)(random));
    }
    model::Profile profile = folded(text);
    profile.measures[0].frequency_hz = 99;
    return profile;
  };
  EXPECT_LE(rate_of("others blamed, one called more often",
                    [&] { return Judged(draw(1), draw(3)).findings() != Names{"often"}; }),
            8);
}

TEST(NoiseRates, VariationBetweenRunsIsNoise) {
  std::vector<double> rates;
  for (const size_t varied : {size_t{5}, kFunctions}) {
    Truth truth(Shape::kZipf);
    const auto alarms = [&](size_t runs) {
      return rate_of(fmt::format("alarms, {} runs a side, {} functions vary by 15%", runs, varied),
                     [&] {
                       return raises_alarm({truth.draw_runs(truth.shares, runs, varied, 0.15),
                                            truth.draw_runs(truth.shares, runs, varied, 0.15)});
                     });
    };
    EXPECT_GE(alarms(1), 30);
    rates.insert(rates.end(), {alarms(2), alarms(3)});
  }
  expect_few_alarms(rates);
}

TEST(NoiseRates, SeveralRunsStillShowAChange) {
  Truth truth(Shape::kZipf);
  Truth::set_share(truth.shares, 7, 0.05);
  Shares after = truth.shares;
  Truth::set_share(after, 7, 0.08);
  for (const size_t runs : {2, 3}) {
    const double rate = rate_of(fmt::format("found, {} runs a side that vary by 5%", runs), [&] {
      return finds({truth.draw_runs(truth.shares, runs, kFunctions, 0.05),
                    truth.draw_runs(after, runs, kFunctions, 0.05)},
                   7);
    });
    EXPECT_GE(rate, runs == 2 ? 30 : 90);
  }
}

TEST(NoiseRates, SeveralRunsStillShowANewFunction) {
  Truth truth(Shape::kZipf);
  Shares after = truth.shares;
  Truth::set_share(truth.shares, 7, 0);
  Truth::set_share(after, 7, 0.03);
  const double rate = rate_of("found, a new function in 3 runs a side", [&] {
    return finds({truth.draw_runs(truth.shares, 3, kFunctions, 0.05),
                  truth.draw_runs(after, 3, kFunctions, 0.05)},
                 7);
  });
  EXPECT_GE(rate, 90);
}

// Each function has a typical size of its own, from 1 to 1,000, and single ones spread widely.
TEST(NoiseRates, UnevenWeightsRaiseNoMoreAlarms) {
  for (const model::MeasureKind kind : {model::MeasureKind::kOffCpu, model::MeasureKind::kAlloc}) {
    Truth truth(Shape::kZipf);
    const model::Measure measure = model::make_measure(kind);
    const auto draw = [&] {
      return truth.draw_weighted(truth.shares, measure, [&](size_t id) {
        return std::pow(10, id % 4) * std::lognormal_distribution(3., 1.)(truth.random);
      });
    };
    EXPECT_LE(rate_of("alarms, " + measure.name,
                      [&] {
                        return raises_alarm({draw(), draw()});
                      }),
              5);
  }
}

TEST(NoiseRates, FoldedWeightsThatAreNoCountsAreJudgedByTheirScatter) {
  for (const uint64_t period : {250, 10'101'010}) {
    Truth truth(Shape::kZipf);
    const auto draw = [&](const Shares& shares) {
      model::Profile profile = truth.draw(shares);
      profile.measures[0].frequency_hz = 0;
      for (uint64_t& weight : profile.measures[0].weight) weight *= period;
      return profile;
    };
    Shares after = truth.shares;
    Truth::set_share(after, 7, after[7] + 0.03);
    EXPECT_TRUE(Compared(draw(truth.shares), draw(after)).warns("noise is estimated"));
    EXPECT_LE(rate_of(fmt::format("alarms, unknown period of {}", period),
                      [&] {
                        return raises_alarm({draw(truth.shares), draw(truth.shares)});
                      }),
              5);
    EXPECT_GE(rate_of(fmt::format("found, unknown period of {}", period),
                      [&] {
                        return finds({draw(truth.shares), draw(after)}, 7);
                      }),
              90);
  }
}

}  // namespace
}  // namespace flame::host::diff
