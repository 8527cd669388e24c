#include "host/scores/views/regressions.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/base/error.h"
#include "host/scores/model/changes.h"
#include "host/scores/model/counterparts.h"
#include "host/scores/model/work.h"
#include "host/scores/views/wording.h"

namespace flame::host::scores::views {
namespace {

// Two readings of a steady clock agree within about 1%.
constexpr double kSameClock = 0.02;

class Judge {
 public:
  Judge(const BoardScores& baseline, const BoardScores& board, const RegressionLimit& limit,
        Regressions& found)
      : baseline_(baseline), board_(board), limit_(limit), found_(found) {}

  void run() {
    const size_t compared_before = found_.compared;
    const Counterparts counterparts(baseline_, &board_);
    for (const Score& before : baseline_.scores) {
      const Metric metric = metric_of(before);
      if (metric.better == probes::Better::kUnknown || metric.noisy) continue;
      if (figures_of(before, baseline_).value) judge(before, counterparts.of(before));
    }
    if (found_.compared == compared_before && !has_invalid_) {
      throw base::Error(fmt::format(
          "{} and {} have no valid figure of the same work, so --fail-above has nothing to judge; "
          "run the same probes with the same settings{}",
          baseline_.name, board_.name, limit_.per_mhz ? ", and give logs a clock with --mhz" : ""));
    }
    if (!not_asked_.empty()) warn("was not asked to run " + support::joined(not_asked_));
    if (board_.quick != baseline_.quick) warn("and its baseline are a quick and a full run");
  }

 private:
  void judge(const Score& before, const Score* after) {
    if (!after) return judge_absent(before);
    const Figures figures = figures_of(*after, board_);
    if (!figures.value) {
      has_invalid_ = true;
      return fail(before, "is invalid: " + figures.invalid_reason);
    }
    const auto change = change_between(before, baseline_, *after, board_, limit_.per_mhz);
    if (!change) return warn("has no change to judge in " + name_of(before));
    ++found_.compared;
    if (differ_in_inlining(before, *after)) {
      add_once(found_.warnings, fmt::format("{}: {}", board_.name, kInliningNote));
    }
    if (change->worse_percent <= limit_.percent) return;
    const std::string text = change_text(before, *after, *change);
    if (change->judgement() != Judgement::kWithinSpread) return fail(before, text);
    warn(fmt::format("is too unsteady to judge in {}: {}", name_of(before), text));
  }

  void judge_absent(const Score& before) {
    if (!board_.probes.empty() && std::ranges::count(board_.probes, before.probe) == 0) {
      add_once(not_asked_, before.probe);
    } else if (before.probe == "cache") {
      warn("does not show " + name_of(before));  // A level is inferred, and can be missed.
    } else {
      const std::string work = work_of(before);
      fail(before, "is missing" + (work.empty() ? "" : ", or was not run with " + work));
    }
  }

  std::string change_text(const Score& before, const Score& after,
                          const ScoreChange& change) const {
    const Figures from = figures_of(before, baseline_);
    const Figures to = figures_of(after, board_);
    const bool per_mhz = limit_.per_mhz && to.per_mhz;
    std::string text = fmt::format(
        "{} to {} ({:+.1f}%, {})",
        per_mhz ? normalized_text(before, from) : amount_text(before.value, before),
        per_mhz ? normalized_text(after, to) : amount_text(after.value, after), change.percent,
        change.spread_percent ? fmt::format("spread {:.1f}%", *change.spread_percent)
                              : "spread unknown, so it may be noise");
    if (from.per_mhz && to.per_mhz && from.clock && to.clock &&
        std::abs(to.clock->mhz / from.clock->mhz - 1) > kSameClock) {
      text += fmt::format("; the clock went from {} to {} MHz", figure_text(from.clock->mhz),
                          figure_text(to.clock->mhz));
    }
    return text;
  }

  static std::string name_of(const Score& score) {
    return metric_of(score).title + " on " + place_text(score);
  }
  void fail(const Score& before, const std::string& text) {
    found_.failures.push_back(fmt::format("{}: {}: {}", board_.name, name_of(before), text));
  }
  void warn(const std::string& text) { found_.warnings.push_back(board_.name + " " + text); }

  const BoardScores& baseline_;
  const BoardScores& board_;
  const RegressionLimit& limit_;
  Regressions& found_;
  std::vector<std::string> not_asked_;
  bool has_invalid_ = false;
};

}  // namespace

Regressions find_regressions(const std::vector<BoardScores>& boards, const RegressionLimit& limit) {
  if (boards.size() < 2) {
    throw base::UsageError(
        "--fail-above judges later results against the first; give at least two");
  }
  Regressions found;
  std::vector<const BoardScores*> baselines;
  for (const BoardScores& board : boards) {
    const BoardScores* baseline = baseline_of(board, boards);
    if (baseline) {
      Judge(*baseline, board, limit, found).run();
      baselines.push_back(baseline);
    } else if (board.input != boards.front().input) {
      found.warnings.push_back(board.name + " is not in the first file, so it is not judged");
    }
  }
  if (baselines.empty()) {
    throw base::Error(
        "the first file holds several boards, and no later board has the name of one; "
        "name them alike, or give --fail-above one board a file");
  }
  for (const BoardScores& board : boards) {
    if (board.input != boards.front().input || baseline_of(board, boards)) continue;
    if (std::ranges::count(baselines, &board) == 0) {
      found.failures.push_back(board.name + ": the board is missing from the later results");
    }
  }
  return found;
}

}  // namespace flame::host::scores::views
