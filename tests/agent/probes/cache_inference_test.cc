#include "agent/probes/cache_inference.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <vector>

#include "agent/probes/cache_sweep.h"
#include "agent/probes/footprint.h"

namespace flame::agent::probes {
namespace {

// The share of loads that miss, when the footprint is `load` times the cache.
using MissShare = double (*)(double load);

double least_recently_used(double load) {
  return load > 1 ? 1 : 0;
}

// A line survives a lap if none of the lap's misses evicts it.
double random_replacement(double load) {
  if (load <= 1) return 0;
  double miss = 1;
  for (int i = 0; i < 100; ++i) miss = 1 - std::exp(-miss * load);
  return miss;
}

// Pages fall on the sets at random; a set with more than its ways' worth always misses.
double physically_indexed(double load) {
  constexpr int kWays = 16;
  double hit = 0;
  double chance = std::exp(-kWays * load);
  for (int others = 0; others < kWays; ++others) {
    hit += chance;
    chance *= kWays * load / (others + 1);
  }
  return 1 - hit;
}

// Keeps as much of the footprint as fits, which gives the longest knee.
double keeps_a_part(double load) {
  return load > 1 ? 1 - 1 / load : 0;
}

struct Board {
  const char* name;
  std::vector<Level> caches;
  double memory_ns;
};
const std::vector<Board> kBoards = {
    {"C910", {{64 * kKiB, 2.5}, {kMiB, 27}}, 160},
    {"C906", {{32 * kKiB, 3}}, 170},
    {"A53", {{32 * kKiB, 2.5}, {512 * kKiB, 13}}, 140},
    {"A76", {{64 * kKiB, 1.7}, {512 * kKiB, 5}, {3 * kMiB, 16}}, 110},
};

LatencyCurve curve_of(const Board& board, MissShare outer_misses, uint64_t limit = 64 * kMiB) {
  LatencyCurve curve;
  for (const double bytes : sweep_sizes(kKiB, limit)) {
    double ns = board.caches[0].ns;
    for (size_t i = 0; i < board.caches.size(); ++i) {
      const double next_ns = i + 1 < board.caches.size() ? board.caches[i + 1].ns : board.memory_ns;
      const MissShare misses = i == 0 ? random_replacement : outer_misses;
      ns += misses(bytes / board.caches[i].capacity) * (next_ns - board.caches[i].ns);
    }
    curve.push_back({bytes, ns});
  }
  return curve;
}

// Jitter everywhere, and now and then a point that other work slowed.
LatencyCurve noisy(LatencyCurve curve, unsigned seed) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<double> unit;
  for (CurvePoint& point : curve) {
    point.ns *= 0.97 + 0.06 * unit(random);
    if (unit(random) < 0.04) point.ns *= 1 + 2 * unit(random);
  }
  return curve;
}

bool matches(const Hierarchy& found, const Board& board) {
  const auto near = [](double value, double truth) { return std::abs(value / truth - 1) <= 0.3; };
  const auto same = [&](const Level& level, const Level& truth) {
    return near(level.capacity, truth.capacity) && near(level.ns, truth.ns);
  };
  return std::ranges::equal(found.levels, board.caches, same) &&
         near(found.beyond_ns.value_or(0), board.memory_ns);
}

TEST(CacheInference, FindsTheLevelsOfKnownBoardsThroughNoiseAndGradualKnees) {
  int policy = 0;
  for (const MissShare misses :
       {least_recently_used, random_replacement, physically_indexed, keeps_a_part}) {
    for (const Board& board : kBoards) {
      const LatencyCurve curve = curve_of(board, misses);
      int right = 0;
      for (unsigned seed = 0; seed < 100; ++seed) {
        right += matches(infer_caches(noisy(curve, seed)), board);
      }
      EXPECT_GE(right, 85) << board.name << ", policy " << policy;
    }
    ++policy;
  }
}

TEST(CacheInference, TakesNoTlbStepForALevel) {
  const Board& c910 = kBoards[0];
  LatencyCurve curve = curve_of(c910, least_recently_used);
  for (CurvePoint& point : curve) {
    if (point.x > 384 * kKiB) point.ns += 12;
    if (point.x > 8 * kMiB) point.ns += 35;
  }
  EXPECT_TRUE(matches(infer_caches(curve), c910));
}

TEST(CacheInference, FindsNothingInAFlatCurve) {
  const LatencyCurve flat = curve_of({"emulator", {{kMiB, 6}}, 6}, least_recently_used);
  for (unsigned seed = 0; seed < 100; ++seed) {
    const Hierarchy found = infer_caches(noisy(flat, seed));
    EXPECT_TRUE(found.levels.empty()) << seed;
    EXPECT_FALSE(found.beyond_ns) << seed;
  }
}

TEST(CacheInference, FindsNothingInARampOrInTooFewPoints) {
  LatencyCurve ramp;
  for (const double bytes : sweep_sizes(kKiB, 64 * kMiB)) {
    EXPECT_TRUE(infer_caches(ramp).levels.empty());
    ramp.push_back({bytes, std::sqrt(bytes)});
  }
}

TEST(CacheInference, GivesNoSizeForALevelWhoseEndWasNotReached) {
  const Hierarchy found = infer_caches(curve_of(kBoards[0], least_recently_used, 768 * kKiB));
  ASSERT_EQ(found.levels.size(), 1);
  EXPECT_EQ(found.levels[0].capacity, 64 * kKiB);
}

TEST(CacheInference, FindsBothTlbs) {
  LatencyCurve curve;
  for (const double pages : sweep_sizes(2, 8192)) {
    curve.push_back({pages, 2.5 + 1.7 * least_recently_used(pages / 10) +
                                20 * random_replacement(pages / 512)});
  }
  const std::vector<Level> levels = infer_tlbs(noisy(curve, 1)).levels;
  ASSERT_EQ(levels.size(), 2);
  EXPECT_NEAR(levels[0].capacity, 10, 3);
  EXPECT_NEAR(levels[1].capacity, 512, 150);
}

TEST(CacheInference, TheLineIsWherePairsBecomeSlowerForGood) {
  EXPECT_EQ(infer_line_bytes({{16, 8}, {32, 8.3}, {64, 13}, {128, 13}, {256, 13}}), 64);
  EXPECT_EQ(infer_line_bytes({{16, 8}, {32, 13}, {64, 13}, {128, 17}, {256, 17}}), 32);
  EXPECT_FALSE(infer_line_bytes({{16, 8}, {32, 13}, {64, 8}, {128, 8.2}, {256, 8}}));
  EXPECT_FALSE(infer_line_bytes({{16, 8}, {32, 8}, {64, 8}, {128, 8}, {256, 13}}));
  EXPECT_FALSE(infer_line_bytes({{16, 8}, {32, 9}, {64, 10}, {128, 13}, {256, 13}}));
  EXPECT_FALSE(infer_line_bytes({}));
}

}  // namespace
}  // namespace flame::agent::probes
