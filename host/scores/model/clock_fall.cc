#include "host/scores/model/clock_fall.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace flame::host::scores {
namespace {

// A fall is so many low readings among those of one window: governors swing up and down.
constexpr size_t kLowClockReadings = 3;
constexpr size_t kClockWindow = 5;
// A reading is low by so many jitters below the earlier best, within these shares of that.
constexpr double kJittersInAFall = 30;
constexpr double kLeastClockFall = 0.05;
constexpr double kSureClockFall = 0.15;

// How near a reading usually comes to one of the few before it, as a share. A governor returns to
// the same few clocks, so its swings do not count, while a boost or a shared core wanders.
double clock_jitter(std::span<const double> mhz) {
  std::vector<double> nearest;
  for (size_t i = 1; i < mhz.size(); ++i) {
    double least = 1;
    for (size_t back = 1; back < kClockWindow && back <= i; ++back) {
      least = std::min(least, std::abs(mhz[i - back] / mhz[i] - 1));
    }
    nearest.push_back(least);
  }
  const auto middle = nearest.begin() + (std::ssize(nearest) - 1) / 2;
  std::ranges::nth_element(nearest, middle);
  return *middle;
}

}  // namespace

std::optional<ClockFall> find_clock_fall(std::span<const double> mhz) {
  if (mhz.size() < kFewestClockReadings) return std::nullopt;
  const double held_share =
      1 - std::clamp(kJittersInAFall * clock_jitter(mhz), kLeastClockFall, kSureClockFall);
  std::optional<ClockFall> fall;
  double best_mhz = mhz[0];
  for (size_t i = 1; i + kLowClockReadings <= mhz.size(); ++i) {
    const auto next = mhz.subspan(i, std::min(kClockWindow, mhz.size() - i));
    std::vector<double> window(next.begin(), next.end());
    std::ranges::sort(window);
    const double lasting_mhz = window[kLowClockReadings - 1];
    if (fall) {
      fall->to_mhz = std::min(fall->to_mhz, lasting_mhz);
    } else if (std::max(mhz[i], lasting_mhz) < held_share * best_mhz) {
      fall = {best_mhz, lasting_mhz, i};
    }
    // A moment's boost is not the clock that it held.
    best_mhz = std::max(best_mhz, std::min(mhz[i - 1], mhz[i]));
  }
  return fall;
}

}  // namespace flame::host::scores
