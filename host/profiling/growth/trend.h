#pragma once

#include <cstddef>
#include <vector>

#include "host/profiling/growth/growth.h"

namespace flame::host::growth {

inline constexpr size_t kSteps = 240;
// In a shorter run, starting up looks like anything else.
inline constexpr double kShortestJudgedSeconds = 3;

struct Level {
  double bytes = 0;
  double variance = 0;  // Of `bytes`, from sampling.
  double turnover = 0;  // The variance of all that has come and gone so far.
};

// At kSteps + 1 evenly spaced times.
using Levels = std::vector<Level>;

struct Judgement {
  Trend trend = Trend::kUnclear;
  double bytes_per_second = 0;  // These two only for kGrowing.
  double error = 0;
  double levelled_share = 0;  // For kLevelledOff: how far into the run.
};

Judgement judge(const Levels& levels, double seconds);

// By least squares, over the second half.
double late_slope(const Levels& levels, double seconds);

}  // namespace flame::host::growth
