#pragma once

#include <string>

#include "host/scores/model/scores.h"

namespace flame::host::scores::views {

// A <figure> for the score page: the curve on log axes, with the cache sizes that were
// inferred and claimed on the same cores. Empty if the curve has too few points to draw.
std::string latency_chart(const LatencyCurve& curve, const BoardScores& board);

// A <figure> for the score page: the curve by the second, from zero up. Empty if it has no point.
std::string rate_chart(const RateCurve& curve, const BoardScores& board);

}  // namespace flame::host::scores::views
