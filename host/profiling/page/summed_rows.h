#pragma once

#include <optional>
#include <vector>

#include "host/profiling/model/profile.h"

namespace flame::host::page {

// A measure in few enough rows for a page, however long the recording. No weight is lost.
//
// Stacks are so varied that only long steps of time sum them well, so what ran is told apart from
// when. A group is one thread's samples in those seconds of a step that are alike. Its rows say
// which stacks it had, and its slices when it had them. Unusual seconds keep their own rows.
struct SummedRows {
  static constexpr uint32_t kNotSummed = 0;

  struct Slice {
    uint64_t first_ns = 0;
    uint64_t last_ns = 0;
    uint32_t group = 0;
    uint64_t weight = 0;
  };

  model::Measure rows;
  std::vector<uint32_t> group;  // Of each row, in rising order.
  std::vector<Slice> slices;    // By time.
  uint64_t step_ns = 0;
  uint64_t slice_ns = 0;  // The longest that one can be.
  size_t kept_seconds = 0;
};

// Nothing if the measure has at most `most_rows`, or if sums would be nearly as many. Very varied
// stacks may take twice that many rows, and more only if the different ones alone are more.
std::optional<SummedRows> sum_rows(const model::Profile& profile, const model::Measure& measure,
                                   size_t most_rows);

}  // namespace flame::host::page
