#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "host/scores/model/scores.h"

namespace flame::host::scores {

// The board that `board`, one of `boards`, is judged against: the first, or, where the first of
// several inputs holds several, the one of the same name. Null for those boards, or if none is.
const BoardScores* baseline_of(const BoardScores& board, const std::vector<BoardScores>& boards);

// Stands in for the spread of a figure that has none, such as a log's.
inline constexpr double kAssumedSpread = 0.025;

// The spread by which boards are told apart. It is never so small that a tenth of a percent wins.
double judged_spread(const Score& score);

// Whether a second figure that is `ratio` times a first differs from it by more than both spreads.
bool is_beyond_spread(double ratio, double first_spread, double second_spread);

enum class Judgement : uint8_t { kWithinSpread, kBetter, kWorse, kSpreadUnknown };

struct ScoreChange {
  double percent = 0;  // Of the earlier value; positive where the figure grew.
  double worse_percent = 0;
  std::optional<double> spread_percent;  // The two runs' spreads, added.

  Judgement judgement() const;
};

// Nothing unless both are valid, and more or less is better. With `per_mhz`, a core-bound score is
// taken per MHz, and gives nothing without both clocks.
std::optional<ScoreChange> change_between(const Score& before, const BoardScores& baseline,
                                          const Score& after, const BoardScores& board,
                                          bool per_mhz = false);

}  // namespace flame::host::scores
