#pragma once

#include <string>

#include "host/scores/scores.h"

namespace flame {

// A <figure> for the score page: the curve by the second, from zero up. Empty if it has no point.
std::string rate_chart(const RateCurve& curve, const BoardScores& board);

}  // namespace flame
