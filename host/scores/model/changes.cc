#include "host/scores/model/changes.h"

#include <algorithm>
#include <cmath>

#include "host/scores/model/metrics.h"

namespace flame::host::scores {

const BoardScores* baseline_of(const BoardScores& board, const std::vector<BoardScores>& boards) {
  const BoardScores& first = boards.front();
  const bool by_name = boards.back().input != first.input && boards[1].input == first.input;
  if (!by_name) return &board == &first ? nullptr : &first;
  if (board.input == first.input) return nullptr;
  const auto same_name = std::ranges::find(boards, board.own_name, &BoardScores::own_name);
  return same_name->input == first.input ? &*same_name : nullptr;
}

double judged_spread(const Score& score) {
  // Two readings of a steady clock agree within about 1%.
  constexpr double kLeastSpread = 0.005;
  return std::max(kLeastSpread, score.spread.value_or(kAssumedSpread));
}

bool is_beyond_spread(double ratio, double first_spread, double second_spread) {
  return std::abs(ratio - 1) > first_spread + second_spread * ratio;
}

Judgement ScoreChange::judgement() const {
  if (!spread_percent) return Judgement::kSpreadUnknown;
  if (std::abs(percent) <= *spread_percent) return Judgement::kWithinSpread;
  return worse_percent > 0 ? Judgement::kWorse : Judgement::kBetter;
}

std::optional<ScoreChange> change_between(const Score& before, const BoardScores& baseline,
                                          const Score& after, const BoardScores& board,
                                          bool per_mhz) {
  const Metric metric = metric_of(after);
  const auto figure = per_mhz && metric.normalization == probes::Normalization::kPerMhz
                          ? &Figures::per_mhz
                          : &Figures::value;
  const std::optional<double> from = figures_of(before, baseline).*figure;
  const std::optional<double> to = figures_of(after, board).*figure;
  if (metric.better == probes::Better::kUnknown || !from || !to || !std::isnormal(*from)) {
    return std::nullopt;
  }
  ScoreChange change{.percent = 100 * (*to - *from) / *from};
  change.worse_percent = metric.better == probes::Better::kLower ? change.percent : -change.percent;
  if (before.spread && after.spread) {
    // Each spread is a share of its own run's figure.
    change.spread_percent = 100 * (*before.spread + *after.spread * *to / *from);
  }
  return change;
}

}  // namespace flame::host::scores
