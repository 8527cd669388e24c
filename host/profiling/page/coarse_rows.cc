#include "host/profiling/page/coarse_rows.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <tuple>

namespace flame::host::page {
namespace {

constexpr size_t kMostRows = 200'000;

// Each sum has the time of its first row.
model::Measure summed_rows(const model::Measure& measure, uint64_t step_ns) {
  model::Measure sums;
  boost::unordered_flat_map<std::tuple<uint64_t, model::ThreadId, uint32_t, model::StackId>, size_t>
      places;
  for (size_t at = 0; at < measure.size(); ++at) {
    const model::Measure::Row row = measure.row_at(at);
    const auto [place, added] =
        places.try_emplace({row.time_ns / step_ns, row.thread, row.cpu, row.stack}, sums.size());
    if (added) {
      sums.add(row);
    } else {
      sums.weight[place->second] += row.weight;
    }
  }
  return sums;
}

}  // namespace

std::optional<CoarseRows> coarse_rows(const model::Measure& measure) {
  // Multiples of the most bars that the timeline has, so that each bar gets as many steps.
  constexpr uint64_t kSteps[] = {4800, 1200, 300};
  if (measure.size() <= kMostRows) return std::nullopt;
  const uint64_t last_ns = std::ranges::max(measure.time_ns);
  CoarseRows coarse;
  for (const uint64_t steps : kSteps) {
    const uint64_t step_ns = last_ns / steps + 1;
    coarse = {summed_rows(coarse.step_ns == 0 ? measure : coarse.measure, step_ns), step_ns};
    if (coarse.measure.size() <= kMostRows) break;
  }
  return coarse;
}

}  // namespace flame::host::page
