#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace flame::base {

// Of at least one value. It interpolates between the two nearest.
inline double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  const double place = share * static_cast<double>(values.size() - 1);
  const auto below = static_cast<size_t>(place);
  const size_t above = std::min(below + 1, values.size() - 1);
  return std::lerp(values[below], values[above], place - std::floor(place));
}

}  // namespace flame::base
