#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "host/scores/model/changes.h"
#include "host/scores/model/counterparts.h"
#include "host/scores/model/work.h"
#include "host/scores/views/sections.h"
#include "host/scores/views/wording.h"

namespace flame::host::scores::views {
namespace {

std::string figure_cell(const Score& score, const BoardScores& board) {
  const Figures figures = figures_of(score, board);
  if (!figures.value) return "invalid";
  const std::string caveat = caveat_of(score);
  std::string by_clock = caveat.empty() ? normalized_text(score, figures) : "";
  if (figures.per_mhz) by_clock = per_mhz_text(*figures.per_mhz, score.probe) + "/MHz";
  const std::string detail = support::joined(
      {by_clock, score.threads > 1 ? fmt::format("{} threads", score.threads) : "", caveat});
  return amount_text(score.value, score) + (detail.empty() ? "" : " (" + detail + ")");
}

std::string change_cell(const Score& score, const Counterparts& counterparts) {
  const auto change = counterparts.change_of(score);
  if (!change) return "";
  Judgement judgement = change->judgement();
  if (judgement == Judgement::kSpreadUnknown && !metric_of(score).noisy &&
      is_beyond_spread(1 + change->percent / 100, judged_spread(*counterparts.of(score)),
                       judged_spread(score))) {
    judgement = change->worse_percent > 0 ? Judgement::kWorse : Judgement::kBetter;
  }
  constexpr const char* kMarks[] = {"~", "better", "worse", "?"};  // In the order of Judgement.
  return fmt::format("{:+.1f}% {}", change->percent, kMarks[static_cast<size_t>(judgement)]);
}

// The benchmarks whose scores are known to come from more than one build.
std::vector<std::string> differently_built(const std::vector<BoardScores>& boards) {
  std::map<std::string, std::string> first_builds;
  std::vector<std::string> probes;
  for (const BoardScores& board : boards) {
    for (const Score& score : board.scores) {
      const std::string build = build_text(score);
      if (!build.empty() && first_builds.emplace(score.probe, build).first->second != build) {
        add_once(probes, score.probe);
      }
    }
  }
  return probes;
}

class SideBySide {
 public:
  explicit SideBySide(const std::vector<BoardScores>& boards) {
    for (const BoardScores& board : boards) add(board, baseline_of(board, boards));
  }

  ReportSection section() && {
    std::vector<ScoreRow> rows;
    std::vector<std::string> unlike;
    bool has_turns = false;
    bool has_inlining = false;
    for (auto& [key, line] : rows_) {
      const Score& first = *line.scores[0];
      std::string title = shared_title(line.scores);
      if (works_[std::get<0>(key)].size() > 1) {
        if (line.scores.size() < 2) add_once(unlike, first.probe);
        const std::string work = work_of(first);
        if (work.empty() || !title.ends_with(work)) {
          title += " (" + (work.empty() ? "usual or unstated work" : work) + ")";
        }
      }
      if (line.scores.size() < 2) continue;
      const int turn = std::get<int>(key);
      has_turns |= turn > 1;
      has_inlining |= std::ranges::any_of(
          line.scores, [&](const Score* score) { return differ_in_inlining(first, *score); });
      line.row.cells.resize(columns_.size());
      for (size_t i = 2; i < columns_.size(); ++i) {
        if (!columns_[i].is_change && line.row.cells[i].empty()) line.row.cells[i] = "-";
      }
      line.row.cells[0] = turn == 1 ? title : fmt::format("{} #{}", title, turn);
      line.row.cells[1] = first.threads > 1 ? "several" : "one";
      rows.push_back(std::move(line.row));
    }
    ReportSection section{"Side by side", {}, grouped_tables(columns_, rows)};
    if (has_changes_) {
      section.notes.push_back(
          {"Change is of the raw figure, against the first board or the same board in the first "
           "file. Better, worse: beyond the two runs' spreads together. ~: within them. ?: it "
           "may be noise, and a spread is unknown, as for a log."});
    }
    if (has_inlining) section.notes.push_back({std::string(kInliningNote)});
    if (has_turns) {
      section.notes.push_back(
          {"#2 and on are a board's other clusters or runs, in the order of its own table."});
    }
    if (!unlike.empty()) {
      section.notes.push_back({"Some runs did different work in " + support::joined(unlike) +
                               ", so those figures are only in their boards' own tables."});
    }
    return section;
  }

 private:
  struct Line {
    std::vector<const Score*> scores;
    ScoreRow row;
  };

  // A metric, its work, and one thread or several.
  using Kind = std::tuple<size_t, size_t, bool>;

  Kind kind_of(const Score& score) {
    const size_t metric = add_once(metrics_, fmt::format("{}/{}", score.probe, metric_key(score)));
    const size_t work = add_once(work_order_, work_of(score));
    works_[metric].insert(work);
    return {metric, work, score.threads > 1};
  }

  void add(const BoardScores& board, const BoardScores* baseline) {
    const size_t column = columns_.size();
    columns_.push_back({board_label(board), true});
    if (baseline) columns_.push_back({"Change", true, true});
    // A score stands beside the one that its change is from, and the rest fill the other rows.
    const Counterparts counterparts(board, baseline);
    std::map<Kind, std::set<int>> taken;
    for (const Score& score : board.scores) {
      const Kind kind = kind_of(score);
      const Score* before = counterparts.of(score);
      if (before && taken[kind].insert(turns_[before]).second) turns_[&score] = turns_[before];
    }
    std::map<Kind, int> last_turns;
    for (const Score& score : board.scores) {
      const Kind kind = kind_of(score);
      int& turn = turns_[&score];
      while (turn == 0) {
        if (const int next = ++last_turns[kind]; !taken[kind].contains(next)) turn = next;
      }
      Line& line = rows_[std::tuple_cat(kind, std::tuple(turn))];
      if (line.scores.empty()) line.row.metric = metric_of(score);
      line.scores.push_back(&score);
      line.row.cells.resize(columns_.size());
      line.row.cells[column] = figure_cell(score, board);
      if (!baseline) continue;
      line.row.cells[column + 1] = change_cell(score, counterparts);
      has_changes_ |= !line.row.cells[column + 1].empty();
    }
  }

  std::vector<ReportColumn> columns_{{"Benchmark"}, {"Threads"}};
  std::vector<std::string> metrics_;
  std::vector<std::string> work_order_;
  std::map<size_t, std::set<size_t>> works_;
  std::map<const Score*, int> turns_;  // Which of its board's scores of that kind each is, from 1.
  // By kind and turn.
  std::map<std::tuple<size_t, size_t, bool, int>, Line> rows_;
  bool has_changes_ = false;
};

}  // namespace

ReportSection side_by_side_section(const std::vector<BoardScores>& boards) {
  if (boards.size() < 2) return {};
  ReportSection section = SideBySide(boards).section();
  if (const std::string probes = support::joined(differently_built(boards)); !probes.empty()) {
    section.notes.push_back({"Compilers or flags differ for " + probes + "."});
  }
  return section;
}

}  // namespace flame::host::scores::views
