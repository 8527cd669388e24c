#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "host/scores/model/changes.h"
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

std::string change_cell(const std::optional<ScoreChange>& change) {
  if (!change) return "";
  constexpr const char* kMarks[] = {"~", "better", "worse", "?"};  // In the order of Judgement.
  return fmt::format("{:+.1f}% {}", change->percent,
                     kMarks[static_cast<size_t>(change->judgement())]);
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
    if (rows_.empty()) return {};
    std::vector<ScoreRow> rows;
    std::vector<std::string> unlike;
    bool has_turns = false;
    for (auto& [key, line] : rows_) {
      const int turn = std::get<int>(key);
      std::string title = line.row.metric.title;
      if (works_[title].size() > 1) {
        add_once(unlike, line.score->probe);
        const std::string work = work_of(*line.score);
        title += " (" + (work.empty() ? "usual or unstated work" : work) + ")";
      }
      has_turns |= turn > 1;
      line.row.cells.resize(columns_.size());
      for (size_t i = 2; i < columns_.size(); ++i) {
        if (!columns_[i].is_change && line.row.cells[i].empty()) line.row.cells[i] = "-";
      }
      line.row.cells[0] = turn == 1 ? title : fmt::format("{} #{}", title, turn);
      line.row.cells[1] = line.score->threads > 1 ? "several" : "one";
      rows.push_back(std::move(line.row));
    }
    ReportSection section{"Side by side", {}, grouped_tables(columns_, rows)};
    if (has_changes_) {
      section.notes.push_back(
          {"Change is of the raw figure, against the first board or the same board in the first "
           "file. Better, worse: beyond the two runs' spreads together. ~: within them. ?: a "
           "spread is unknown, as for a log."});
    }
    if (has_turns) {
      section.notes.push_back(
          {"#2 and on are a board's other clusters or runs, in the order of its own table."});
    }
    if (!unlike.empty()) {
      section.notes.push_back({"These runs did different work in " + support::joined(unlike) +
                               ", so those figures have rows of their own."});
    }
    return section;
  }

 private:
  struct Line {
    const Score* score = nullptr;
    ScoreRow row;
  };

  void add(const BoardScores& board, const BoardScores* baseline) {
    const size_t column = columns_.size();
    columns_.push_back({board_label(board), true});
    if (baseline) columns_.push_back({"Change", true, true});
    std::map<std::tuple<size_t, size_t, bool>, int> seen;
    for (const Score& score : board.scores) {
      const Metric metric = metric_of(score);
      const std::string work = work_of(score);
      works_[metric.title].insert(work);
      const std::tuple kind(add_once(titles_, metric.title), add_once(work_order_, work),
                            score.threads > 1);
      Line& line = rows_[std::tuple_cat(kind, std::tuple(++seen[kind]))];
      if (!line.score) line = {&score, {metric}};
      line.row.cells.resize(columns_.size());
      line.row.cells[column] = figure_cell(score, board);
      if (!baseline) continue;
      line.row.cells[column + 1] = change_cell(change_of(score, board, baseline));
      has_changes_ |= !line.row.cells[column + 1].empty();
    }
  }

  std::vector<ReportColumn> columns_{{"Benchmark"}, {"Threads"}};
  std::vector<std::string> titles_;
  std::vector<std::string> work_order_;
  std::map<std::string, std::set<std::string>> works_;
  // A row is a benchmark, its work, one thread or several, and which of a board's such scores it
  // is.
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
