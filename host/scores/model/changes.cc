#include "host/scores/model/changes.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>
#include <utility>

#include "host/scores/model/metrics.h"
#include "host/scores/model/work.h"

namespace flame::host::scores {
namespace {

bool measure_the_same(const Score& a, const Score& b) {
  return a.probe == b.probe && a.threads == b.threads && a.unit == b.unit &&
         metric_key(a) == metric_key(b) && did_the_same_work(a, b);
}

// Our probe, a log, or one of the user's builds.
using Maker = std::pair<bool, std::string_view>;

Maker maker_of(const Score& score) {
  return {score.own_probe, parameter_of(score, "command")};
}

struct AlikeScores {
  std::vector<const Score*> scores;
  std::set<Maker> makers;
};

AlikeScores scores_like(const Score& score, const BoardScores& board) {
  AlikeScores alike;
  for (const Score& each : board.scores) {
    if (!measure_the_same(score, each)) continue;
    alike.scores.push_back(&each);
    alike.makers.insert(maker_of(each));
  }
  return alike;
}

}  // namespace

const BoardScores* baseline_of(const BoardScores& board, const std::vector<BoardScores>& boards) {
  const BoardScores& first = boards.front();
  const bool by_name = boards.back().input != first.input && boards[1].input == first.input;
  if (!by_name) return &board == &first ? nullptr : &first;
  if (board.input == first.input) return nullptr;
  const auto same_name = std::ranges::find(boards, board.own_name, &BoardScores::own_name);
  return same_name->input == first.input ? &*same_name : nullptr;
}

// A board may have several such scores, of its clusters or of different programs. Those of one
// program pair off in order, and then so do those of the programs that only one board ran.
const Score* counterpart(const Score& score, const BoardScores& board, const BoardScores& other) {
  AlikeScores own = scores_like(score, board);
  AlikeScores others = scores_like(score, other);
  const Maker maker = maker_of(score);
  const bool both_ran_it = others.makers.contains(maker);
  const auto keep_pairable = [&](AlikeScores& side, const AlikeScores& opposite) {
    std::erase_if(side.scores, [&](const Score* each) {
      return both_ran_it ? maker_of(*each) != maker : opposite.makers.contains(maker_of(*each));
    });
  };
  keep_pairable(own, others);
  keep_pairable(others, own);
  // A build under another name is nearer to the first than our probe is.
  if (!std::ranges::all_of(own.scores, &Score::own_probe) &&
      !std::ranges::all_of(others.scores, &Score::own_probe)) {
    if (score.own_probe) return nullptr;
    std::erase_if(own.scores, std::mem_fn(&Score::own_probe));
    std::erase_if(others.scores, std::mem_fn(&Score::own_probe));
  }
  const size_t turn = std::ranges::find(own.scores, &score) - own.scores.begin();
  return turn < others.scores.size() ? others.scores[turn] : nullptr;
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

std::optional<ScoreChange> change_of(const Score& score, const BoardScores& board,
                                     const BoardScores* baseline, bool per_mhz) {
  const Score* before = baseline ? counterpart(score, board, *baseline) : nullptr;
  if (!before) return std::nullopt;
  return change_between(*before, *baseline, score, board, per_mhz);
}

}  // namespace flame::host::scores
