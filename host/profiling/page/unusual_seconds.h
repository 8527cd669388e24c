#pragma once

#include <optional>
#include <span>
#include <vector>

#include "host/profiling/model/profile.h"

namespace flame::host::page {

// A second that has samples.
struct Second {
  uint64_t start_ns = 0;
  std::span<const uint32_t> rows;
  // A stack that has far more weight, with its callees', than in the hour around or else in the
  // whole recording. Seconds with the same one can be summed without blurring into the others.
  std::optional<model::StackId> excess;
  bool is_kept = false;  // Too unusual to be summed at all.
};

// `by_time` is the measure's rows in order of time. The seconds that are kept have at most
// `most_kept_rows` between them.
std::vector<Second> classify_seconds(const model::Profile& profile, const model::Measure& measure,
                                     std::span<const uint32_t> by_time, size_t most_kept_rows);

}  // namespace flame::host::page
