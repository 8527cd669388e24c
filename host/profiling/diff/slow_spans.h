#pragma once

#include <string>

#include "host/profiling/diff/diff.h"
#include "host/profiling/model/filter.h"

namespace flame::host::diff {

// What a DiffInput refers to.
struct Side {
  std::string name;
  model::Profile profile;
  uint64_t spans = 0;
  std::vector<Repeat> repeats;
};

// The spans of --span that are not --slower-than, and then those that are, under the other filters
// too. Throws Error if either side has none.
Both<Side> split_by_spans(model::Profile profile, model::FilterFlags flags,
                          const std::string& source);

}  // namespace flame::host::diff
