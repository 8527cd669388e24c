#pragma once

#include <string>
#include <vector>

#include "host/profiling/diff/diff.h"

// The limits of --fail-above and --fail-slower. A change within noise passes both.
namespace flame::host::diff {

struct GateResult {
  enum Outcome : uint8_t { kPassed, kUnknown, kFailed };

  Outcome outcome = kPassed;
  std::string message;  // With kPassed it is a doubt, or empty.
  std::vector<std::string> details;
};

// `limit` is in limited_scales().
GateResult check_growth(const Diff& diff, double limit);
GateResult check_total_cost(const Diff& diff, double limit_percent);

}  // namespace flame::host::diff
