#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "proto/bench.pb.h"

namespace flame::probes {

// Of a measurement that has repeats.
inline double quantile(const wire::Measurement& measurement, double share) {
  std::vector<double> values(measurement.repeats().begin(), measurement.repeats().end());
  std::ranges::sort(values);
  const double place = share * static_cast<double>(values.size() - 1);
  const auto below = static_cast<size_t>(place);
  const size_t above = std::min(below + 1, values.size() - 1);
  return std::lerp(values[below], values[above], place - std::floor(place));
}

// The distance between the quartiles, as a share of the median.
inline double spread_of(const wire::Measurement& measurement) {
  if (measurement.repeats().empty()) return 0;
  return (quantile(measurement, 0.75) - quantile(measurement, 0.25)) / quantile(measurement, 0.5);
}

}  // namespace flame::probes
