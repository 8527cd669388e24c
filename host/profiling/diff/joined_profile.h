#pragma once

#include <vector>

#include "host/profiling/diff/diff.h"

namespace flame::host::diff {

// Both sides as one profile, under the names that they were matched by. Unlike the Diff's tree, it
// keeps processes, threads, CPUs and source lines, for the page to filter and list. It has no
// times.
struct JoinedProfile {
  // Its one measure has a row for each thread, CPU and stack: those before, and then those after.
  model::Profile profile;
  size_t rows_before = 0;
  // Indices into Diff::functions.
  std::vector<views::FunctionId> function_of_frame;
  std::vector<views::FunctionId> function_of_thread;
};

JoinedProfile join_sides(const Diff& diff);

}  // namespace flame::host::diff
