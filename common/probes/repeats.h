#pragma once

#include "common/base/quantile.h"
#include "proto/bench.pb.h"

namespace flame::probes {

// Of a measurement that has repeats.
inline double quantile(const wire::Measurement& measurement, double share) {
  return base::quantile({measurement.repeats().begin(), measurement.repeats().end()}, share);
}

// The distance between the quartiles, as a share of the median.
inline double spread_of(const wire::Measurement& measurement) {
  if (measurement.repeats().empty()) return 0;
  return (quantile(measurement, 0.75) - quantile(measurement, 0.25)) / quantile(measurement, 0.5);
}

}  // namespace flame::probes
