#include <gtest/gtest.h>

#include <random>

#include "agent/heap_library/strata.h"
#include "agent/record/preload/sampling_budget.h"
#include "agent/record/preload/site_rates.h"
#include "common/base/nanoseconds.h"

namespace flame::agent::preload {
namespace {

using heap_library::Strata;

constexpr uint64_t kStepNs = 100 * base::kNsPerMs;

// The sizes add up to a stratum, with which a fixed interval would always hit the same one. The
// shift changes on a sample, as the library's does.
TEST(Strata, WeighEachBlockRightOnAverage) {
  constexpr std::array<size_t, 5> kSizes = {1, 23, 200, 288, 512};
  constexpr int kRounds = 400'000;
  std::mt19937 random(1);
  const auto draw = [&] { return static_cast<uint32_t>(random()); };
  Strata<uint16_t> strata{};
  std::array<double, kSizes.size()> weights{};
  for (uint32_t round = 0, shift = 10; round < kRounds; ++round) {
    for (size_t i = 0; i < kSizes.size(); ++i) {
      const size_t weight = strata.weigh(kSizes[i], shift, draw);
      weights[i] += static_cast<double>(weight);
      if (weight != 0 && random() % 16 == 0) shift = 8 + random() % 4;
    }
  }
  for (size_t i = 0; i < kSizes.size(); ++i) {
    const auto truth = static_cast<double>(kSizes[i] * kRounds);
    EXPECT_NEAR(weights[i], truth, 4 * std::sqrt(truth * 1024) + truth * 0.005) << kSizes[i];
  }
}

TEST(Strata, AddUpToWithinAStratum) {
  std::mt19937 random(2);
  const auto draw = [&] { return static_cast<uint32_t>(random()); };
  Strata<uint16_t> strata{};
  int64_t excess = 0;
  for (int i = 0; i < 100'000; ++i) {
    const size_t bytes = random() % 500;
    excess += static_cast<int64_t>(strata.weigh(bytes, 15, draw) - bytes);
    ASSERT_LT(std::abs(excess), 1 << 15);
  }
  EXPECT_EQ(strata.weigh(1 << 15, 15, draw), 1 << 15);
}

TEST(SiteRates, KeepEachSiteToItsShareAndFavourBlocksThatLast) {
  // Each allocates 16 MiB in a step. The second takes over the first's addresses, and keeps them.
  enum Site : uint8_t { kBrief, kLasting, kFreed, kSites };
  std::array<heap_library::Site, heap_library::kSites> sites{};
  SiteRates rates(sites);
  std::array<int, kSites> taken{};
  std::array<int, kSites> kept{};
  std::array<double, kSites> stood_for{};
  uint16_t next_slot = 0;
  for (uint64_t step = 1; step <= 400; ++step) {
    if (step == 100) taken = kept = {}, stood_for = {};
    for (const uint8_t site : {kBrief, kLasting, kFreed}) {
      for (int left = std::min(1000, (1 << 24) >> sites[site].shift); left > 0; --left) {
        const double samples =
            rates.on_sample({.slot = site == kLasting ? next_slot++ : next_slot, .site = site},
                            site != kFreed, step * kStepNs + site);
        ++taken[site];
        kept[site] += samples != 0;
        stood_for[site] += samples;
      }
    }
    rates.update(50 * heap_library::kSampleCostBytes, step * kStepNs, [](size_t) { return true; });
  }
  EXPECT_NEAR(taken[kBrief], 1500, 450);
  EXPECT_GT(taken[kLasting], 27'000);
  EXPECT_EQ(kept[kLasting], taken[kLasting]);
  EXPECT_NEAR(kept[kFreed], 750, 250);
  EXPECT_GT(taken[kFreed], 3 * taken[kBrief]);
  EXPECT_NEAR(stood_for[kFreed] / taken[kFreed], 1, 0.15);
}

TEST(SamplingBudget, SharesOutWhatTheScarcestResourceAllows) {
  // Each of ten shares spends its rate. Returns what they then spend in a second.
  const auto settle = [](double ns_per_byte, double stacks_per_byte) {
    SamplingBudget budget;
    for (int step = 0; step < 36'000; ++step) {
      const double bytes = budget.site_bytes_per_second();
      budget.update({.cpu_ns = static_cast<uint64_t>(bytes * ns_per_byte),
                     .new_stacks = static_cast<uint64_t>(std::round(bytes * stacks_per_byte)),
                     .credit_bytes = bytes,
                     .shares = 10},
                    kStepNs);
    }
    return 10 * budget.site_bytes_per_second();
  };
  EXPECT_NEAR(settle(50, 0) * 50, 0.02e9, 0.001e9);
  EXPECT_NEAR(settle(1, 1e-3) * 1e-3, 30, 6);
  EXPECT_EQ(settle(0.1, 0), 10 << 20);
}

}  // namespace
}  // namespace flame::agent::preload
