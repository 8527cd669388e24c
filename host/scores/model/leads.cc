#include "host/scores/model/leads.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "host/scores/model/changes.h"

namespace flame::host::scores {

std::optional<Margin> margin_over(const Standings& standings, const Contest& contest, size_t board,
                                  size_t rival) {
  Margin margin{.rival = rival};
  for (const StandingRow& row : standings.rows) {
    if (row.area == contest.area && row.threaded == contest.threaded &&
        contest.standing_of(row.cells[board]).speed &&
        contest.standing_of(row.cells[rival]).speed) {
      margin.rows.push_back(&row);
    }
  }
  if (margin.rows.empty()) return std::nullopt;
  const auto is_lopsided = [&](const StandingRow* row) {
    return row->cells[board].caveat != row->cells[rival].caveat;
  };
  margin.is_rough = std::ranges::all_of(margin.rows, is_lopsided);
  if (!margin.is_rough) std::erase_if(margin.rows, is_lopsided);

  double logarithms = 0;
  double spreads = 0;
  double rival_spreads = 0;
  for (const StandingRow* row : margin.rows) {
    const StandingCell& own = row->cells[board];
    const StandingCell& other = row->cells[rival];
    const double logarithm = std::log(contest.standing_of(own).speed.value_or(1)) -
                             std::log(contest.standing_of(other).speed.value_or(1));
    if (logarithm < 0 && is_beyond_spread(std::exp(logarithm), other.spread, own.spread)) {
      margin.lost.push_back(row);
    }
    logarithms += logarithm;
    spreads += own.spread;
    rival_spreads += other.spread;
  }
  const double count = margin.rows.size();
  margin.ratio = std::exp(logarithms / count);
  margin.is_beyond_spread = is_beyond_spread(margin.ratio, rival_spreads / count, spreads / count);
  return margin;
}

bool Lead::is_clear() const {
  return std::ranges::all_of(
      margins, [](const Margin& margin) { return margin.is_beyond_spread && margin.ratio > 1; });
}

bool Lead::is_beaten() const {
  return std::ranges::any_of(
      margins, [](const Margin& margin) { return margin.is_beyond_spread && margin.ratio < 1; });
}

std::optional<Lead> lead_in(const Standings& standings, const Contest& contest) {
  const auto merit = [](const Lead& lead) {
    return std::tuple(!lead.is_beaten(), lead.margins.size(), lead.margins[0].ratio);
  };
  const size_t boards = standings.rows.empty() ? 0 : standings.rows[0].cells.size();
  std::optional<Lead> best;
  for (size_t board = 0; board < boards; ++board) {
    Lead lead{board};
    for (size_t rival = 0; rival < boards; ++rival) {
      if (rival == board) continue;
      if (auto margin = margin_over(standings, contest, board, rival)) {
        lead.margins.push_back(std::move(*margin));
      }
    }
    if (lead.margins.empty()) continue;
    std::ranges::stable_sort(lead.margins, {}, &Margin::ratio);
    if (!best || merit(lead) > merit(*best)) best = std::move(lead);
  }
  return best;
}

}  // namespace flame::host::scores
