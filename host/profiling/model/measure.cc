#include "host/profiling/model/measure.h"

#include <algorithm>
#include <numeric>

namespace flame::host::model {

Measure make_measure(MeasureKind kind) {
  return {.name = std::string(info_of(kind).name), .unit = info_of(kind).unit, .kind = kind};
}

uint64_t total_weight(const Measure& measure) {
  return std::accumulate(measure.weight.begin(), measure.weight.end(), uint64_t{0});
}

double estimated_samples(const Measure& measure) {
  return static_cast<double>(total_weight(measure)) * measure.frequency_hz / 1e6;
}

bool samples_a_clock(const Measure& measure) {
  return measure.name.find("-clock") != std::string::npos;
}

bool samples_cpu_time_evenly(const Measure& measure) {
  return measure.frequency_hz > 0 &&
         (samples_a_clock(measure) || measure.name.find("cycles") != std::string::npos);
}

void keep_rows(Measure& measure, const std::vector<bool>& passes) {
  const auto compact = [&](auto&... columns) {
    size_t kept = 0;
    for (size_t row = 0; row < passes.size(); ++row) {
      if (!passes[row]) continue;
      ((columns[kept] = columns[row]), ...);
      ++kept;
    }
    (columns.resize(kept), ...);
  };
  compact(measure.time_ns, measure.thread, measure.cpu, measure.stack, measure.weight);
  if (!measure.objects.empty()) compact(measure.objects);
}

void clip_rows(Measure& measure, uint64_t start_ns, uint64_t end_ns) {
  if (!measure.has_duration()) return;
  for (size_t row = 0; row < measure.size(); ++row) {
    const uint64_t from_ns = std::max(measure.time_ns[row], start_ns);
    const uint64_t to_ns = std::min(row_end_ns(measure, row), end_ns);
    measure.time_ns[row] = from_ns;
    measure.weight[row] = (std::max(to_ns, from_ns) - from_ns) / base::kNsPerUs;
  }
}

}  // namespace flame::host::model
