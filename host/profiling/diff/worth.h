#pragma once

#include <optional>

#include "host/profiling/model/measure.h"

namespace flame::host::diff {

inline bool has_rate(const model::Measure& measure) {
  return measure.frequency_hz > 0 || measure.period > 0;
}

struct Worth {
  double per_weight = 1;
  support::Unit unit;

  // Formats count time in different units. Any other unit stays.
  Worth in_time_unit(const support::Unit& wanted) const {
    if (!unit.is_time()) return *this;
    return {per_weight * unit.nanoseconds() / wanted.nanoseconds(), wanted};
  }
};

// What one unit of weight stands for, where the recording says.
inline std::optional<Worth> worth_of(const model::Measure& measure) {
  if (measure.unit != support::Unit::kSamples) return Worth{1, measure.unit};
  if (model::samples_cpu_time_evenly(measure))
    return Worth{1e3 / measure.frequency_hz, support::Unit::kMilliseconds};
  if (measure.frequency_hz > 0 || measure.period == 0) return std::nullopt;
  const auto period = static_cast<double>(measure.period);
  if (model::samples_a_clock(measure))
    return Worth{period / base::kNsPerMs, support::Unit::kMilliseconds};
  return Worth{period, support::Unit::named(measure.name)};
}

}  // namespace flame::host::diff
