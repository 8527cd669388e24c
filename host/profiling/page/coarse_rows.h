#pragma once

#include <optional>

#include "host/profiling/model/measure.h"

namespace flame::host::page {

struct CoarseRows {
  model::Measure measure;
  uint64_t step_ns = 0;
};

// Sums the rows of one thread, CPU and stack in each step of time, so that the page of a week is no
// larger than that of an hour. Nothing if the rows are few enough as they are.
std::optional<CoarseRows> coarse_rows(const model::Measure& measure);

}  // namespace flame::host::page
