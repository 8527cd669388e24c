#include "host/scores/model/counterparts.h"

#include <algorithm>
#include <functional>
#include <set>
#include <tuple>
#include <utility>

#include "host/scores/model/metrics.h"
#include "host/scores/model/work.h"

namespace flame::host::scores {
namespace {

using Scores = std::vector<const Score*>;

// Only scores of one kind can pair: a probe, threads, a unit, a metric and work.
using Kind =
    std::tuple<std::string_view, uint32_t, std::string_view, std::string_view, std::string>;

std::map<Kind, Scores> by_kind(const BoardScores& board) {
  std::map<Kind, Scores> kinds;
  for (const Score& score : board.scores) {
    kinds[{score.probe, score.threads, score.unit, metric_key(score),
           work_without_file_sizes(score)}]
        .push_back(&score);
  }
  return kinds;
}

// Our probe, a log, or one of the user's builds.
using Maker = std::pair<bool, std::string_view>;

Maker maker_of(const Score& score) {
  return {score.own_probe, parameter_of(score, "command")};
}

struct AlikeScores {
  Scores scores;
  std::set<Maker> makers;
};

AlikeScores scores_like(const Score& score, const Scores& of_its_kind) {
  AlikeScores alike;
  for (const Score* each : of_its_kind) {
    if (!did_the_same_work(score, *each)) continue;
    alike.scores.push_back(each);
    alike.makers.insert(maker_of(*each));
  }
  return alike;
}

// The scores that pair off in order, with `score` among the first. A board may have several, of its
// clusters or of different programs. Those of one program pair off, and then so do those of the
// programs that only one board ran.
std::pair<Scores, Scores> pairable_with(const Score& score, const Scores& own_kind,
                                        const Scores& other_kind) {
  AlikeScores own = scores_like(score, own_kind);
  AlikeScores others = scores_like(score, other_kind);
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
    if (score.own_probe) return {own.scores, {}};
    std::erase_if(own.scores, std::mem_fn(&Score::own_probe));
    std::erase_if(others.scores, std::mem_fn(&Score::own_probe));
  }
  return {own.scores, others.scores};
}

// Then pairable_with gives the same for both.
bool are_repeats(const Score& a, const Score& b) {
  return maker_of(a) == maker_of(b) && a.scaled_down == b.scaled_down && work_of(a) == work_of(b);
}

}  // namespace

Counterparts::Counterparts(const BoardScores& board, const BoardScores* other)
    : board_(board), other_(other) {
  std::map<Kind, Scores> other_kinds;
  if (other != nullptr) other_kinds = by_kind(*other);
  for (const auto& [kind, scores] : by_kind(board)) {
    for (const Score* score : scores) {
      if (pairs_.contains(score)) continue;
      const auto [own, others] = pairable_with(*score, scores, other_kinds[kind]);
      for (size_t turn = 0; turn < own.size(); ++turn) {
        if (are_repeats(*score, *own[turn]))
          pairs_[own[turn]] = turn < others.size() ? others[turn] : nullptr;
      }
    }
  }
}

std::optional<ScoreChange> Counterparts::change_of(const Score& score) const {
  const Score* before = of(score);
  return before ? change_between(*before, *other_, score, board_) : std::nullopt;
}

}  // namespace flame::host::scores
