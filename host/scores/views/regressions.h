#pragma once

#include <string>
#include <vector>

#include "host/scores/model/scores.h"

namespace flame::host::scores::views {

struct RegressionLimit {
  double percent = 0;
  bool per_mhz = false;
};

struct Regressions {
  size_t compared = 0;
  std::vector<std::string> failures;  // A line for each figure that is worse, invalid or gone.
  std::vector<std::string> warnings;  // What was not judged, or is not like for like.
};

// Judges each later board against its baseline. Throws Error if one has nothing to be judged by.
Regressions find_regressions(const std::vector<BoardScores>& boards, const RegressionLimit& limit);

}  // namespace flame::host::scores::views
