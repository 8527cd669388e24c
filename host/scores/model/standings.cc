#include "host/scores/model/standings.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "common/base/quantile.h"
#include "host/scores/model/changes.h"
#include "host/scores/model/work.h"

namespace flame::host::scores {
namespace {

Area area_of(const Score& score, const Metric& metric) {
  if (metric.topic == probes::Topic::kStorage) return Area::kStorage;
  if (metric.topic == probes::Topic::kNetwork) return Area::kNetwork;
  if (metric.topic == probes::Topic::kMemory || score.metric == "memory_index") {
    return Area::kMemory;
  }
  const bool is_floating =
      score.probe == "whetstone" || score.probe == "linpack" || score.metric == "float_index";
  return is_floating ? Area::kFloatingPoint : Area::kInteger;
}

struct RowKey {
  Area area;
  bool threaded;
  size_t probe_order;
  std::string probe;
  std::string metric;
  std::string work;
  std::string unit;

  auto order() const { return std::tie(area, threaded, probe_order, probe, metric, work, unit); }
  bool operator<(const RowKey& other) const { return order() < other.order(); }
};

// Each board's scores of each kind.
using RowScores = std::map<RowKey, std::vector<std::vector<const Score*>>>;

RowScores headline_scores(const std::vector<BoardScores>& boards) {
  RowScores rows;
  for (size_t index = 0; index < boards.size(); ++index) {
    for (const Score& score : boards[index].scores) {
      const Metric metric = metric_of(score);
      if (!metric.headline || is_superseded(score, boards[index])) continue;
      const Area area = area_of(score, metric);
      const size_t order =
          std::ranges::find(probes::kProbeNames, score.probe) - probes::kProbeNames.begin();
      auto& scores =
          rows[{area, score.threads > 1 && area <= Area::kMemory, order, score.probe,
                std::string(metric_key(score)), work_without_file_sizes(score), score.unit}];
      scores.resize(boards.size());
      scores[index].push_back(&score);
    }
  }
  return rows;
}

// The other benchmarks scale as these do, and would only lengthen the table.
bool stands_for_all_cores(std::string_view probe) {
  return probe == "coremark" || probe == "7zip" || probe == "whetstone" || probe == "stream";
}

// A log gives no spread, but may hold the same run several times.
double spread_among(const Score& best, const std::vector<const Score*>& valid) {
  std::vector<double> values;
  for (const Score* score : valid) {
    if (std::tie(score->cores, score->threads, score->program, score->compiler, score->flags) ==
        std::tie(best.cores, best.threads, best.program, best.compiler, best.flags)) {
      values.push_back(score->value);
    }
  }
  return std::max(judged_spread(best), std::abs(base::quantile(values, 0.5) / best.value - 1));
}

// A board that has both our probe's score and that of the user's build shows the build's, unless
// the boards with no such choice all have our probe.
bool prefers_probes(const std::vector<std::vector<const Score*>>& boards) {
  const auto has_only = [&](bool own_probe) {
    return std::ranges::any_of(boards, [&](const std::vector<const Score*>& scores) {
      return !scores.empty() && std::ranges::count(scores, !own_probe, &Score::own_probe) == 0;
    });
  };
  return has_only(true) && !has_only(false);
}

const Score* best_of(const std::vector<const Score*>& scores, bool lower_is_better) {
  if (scores.empty()) return nullptr;
  return std::ranges::max(scores, {}, [&](const Score* score) {
    return lower_is_better ? -score->value : score->value;
  });
}

StandingCell cell_of(const std::vector<const Score*>& scores, const BoardScores& board,
                     const Metric& metric, bool prefers_probe) {
  if (scores.empty()) return {};
  std::vector<const Score*> valid;
  std::vector<const Score*> of_other_method;
  for (const Score* score : scores) {
    if (score->valid() && std::isfinite(score->value)) {
      (score->own_probe == prefers_probe ? valid : of_other_method).push_back(score);
    } else if (score->own_probe) {
      return {score, figures_of(*score, board)};  // A wrong result on any core taints the rest.
    }
  }
  if (valid.empty()) valid.swap(of_other_method);
  if (valid.empty()) return {scores[0], figures_of(*scores[0], board)};

  const bool lower_is_better = metric.better == probes::Better::kLower;
  const Score& best = *best_of(valid, lower_is_better);
  const auto is_another_build = [&](const Score* each) {
    return parameter_of(*each, "command") != parameter_of(best, "command");
  };
  StandingCell cell{.score = &best,
                    .figures = figures_of(best, board),
                    .candidates = valid.size(),
                    .of_several_clusters = std::ranges::any_of(
                        valid, [&](const Score* each) { return each->cores != best.cores; }),
                    .caveat = caveat_of(best),
                    .of_several_builds = std::ranges::any_of(valid, is_another_build),
                    .other_method = best_of(of_other_method, lower_is_better)};
  if (!std::isnormal(best.value) || best.value < 0 || measures_something_else(best)) return cell;
  cell.spread = spread_among(best, valid);
  cell.raw.speed = lower_is_better ? 1 / best.value : best.value;
  if (std::isnormal(cell.figures.per_mhz.value_or(0))) cell.per_mhz.speed = cell.figures.per_mhz;
  return cell;
}

void place_cells(std::vector<StandingCell>& cells, Standing StandingCell::*figure) {
  const auto speed = [&](const StandingCell* cell) { return (cell->*figure).speed.value_or(0); };
  std::vector<StandingCell*> rivals;
  for (StandingCell& cell : cells) {
    if ((cell.*figure).speed) rivals.push_back(&cell);
  }
  if (rivals.size() < 2) return;
  const StandingCell* best = std::ranges::max(rivals, {}, speed);
  std::vector<StandingCell*> top;
  for (StandingCell* cell : rivals) {
    (cell->*figure).ratio = speed(cell) / speed(rivals[0]);
    if (!is_beyond_spread(speed(cell) / speed(best), best->spread, cell->spread)) {
      top.push_back(cell);
    }
  }
  for (StandingCell* cell : top) {
    (cell->*figure).place = top.size() == 1 ? Place::kWinner : Place::kLevel;
  }
}

// Nothing for a threaded row that adds nothing to its one-thread row.
std::optional<StandingRow> row_of(const RowKey& key, const RowScores& all,
                                  const std::vector<BoardScores>& boards) {
  std::vector<std::vector<const Score*>> scores = all.at(key);
  const Score* sample =
      std::ranges::find_if(scores, [](const auto& each) { return !each.empty(); })->front();
  RowKey one_thread = key;
  one_thread.threaded = false;
  if (const auto single = all.find(one_thread); key.threaded && single != all.end()) {
    bool is_needed = stands_for_all_cores(key.probe);
    for (size_t index = 0; index < boards.size(); ++index) {
      is_needed |= !scores[index].empty() && single->second[index].empty();
      // One thread is all that a board with one CPU has.
      const auto& about = boards[index].description;
      if (scores[index].empty() && about && about->cpus.size() == 1) {
        scores[index] = single->second[index];
      }
    }
    if (!is_needed) return std::nullopt;
  }
  StandingRow row{sample, metric_of(*sample), key.area, key.threaded, key.work};
  const bool prefers_probe = prefers_probes(scores);
  for (size_t index = 0; index < boards.size(); ++index) {
    row.cells.push_back(cell_of(scores[index], boards[index], row.metric, prefers_probe));
  }
  place_cells(row.cells, &StandingCell::raw);
  place_cells(row.cells, &StandingCell::per_mhz);
  return row;
}

}  // namespace

std::string_view area_name(Area area) {
  constexpr std::string_view kNames[] = {"Integer", "Floating point", "Memory", "Storage",
                                         "Network"};
  return kNames[static_cast<size_t>(area)];
}

size_t StandingRow::boards() const {
  return std::ranges::count_if(cells, [](const StandingCell& cell) { return cell.score; });
}

bool Standings::compares_boards() const {
  return std::ranges::any_of(rows, [](const StandingRow& row) { return row.boards() > 1; });
}

Standings standings_of(const std::vector<BoardScores>& boards) {
  const RowScores scores = headline_scores(boards);
  std::vector<StandingRow> rows;
  std::vector<bool> is_compared(boards.size());
  for (const auto& entry : scores) {
    std::optional<StandingRow> row = row_of(entry.first, scores, boards);
    if (!row) continue;
    if (row->boards() > 1) {
      for (size_t index = 0; index < boards.size(); ++index) {
        if (row->cells[index].score) is_compared[index] = true;
      }
    }
    rows.push_back(std::move(*row));
  }
  Standings standings;
  for (StandingRow& row : rows) {
    const auto owner = std::ranges::find_if(row.cells, &StandingCell::score) - row.cells.begin();
    const bool is_shown = row.boards() > 1 || !is_compared[owner];
    (is_shown ? standings.rows : standings.left_out).push_back(std::move(row));
  }
  return standings;
}

}  // namespace flame::host::scores
