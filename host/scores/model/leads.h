#pragma once

#include <optional>
#include <vector>

#include "host/scores/model/standings.h"

namespace flame::host::scores {

// The rows that are judged together, and which of their figures.
struct Contest {
  Area area = Area::kInteger;
  bool threaded = false;
  bool per_mhz = false;

  const Standing& standing_of(const StandingCell& cell) const {
    return per_mhz ? cell.per_mhz : cell.raw;
  }
};

// One board against a rival, over the rows that both have.
struct Margin {
  size_t rival = 0;
  double ratio = 1;  // Of the board's speed to the rival's: the rows' geometric mean.
  bool is_beyond_spread = false;
  // A row where only one side has a caveat counts only if there is no other, and then this is set.
  bool is_rough = false;
  std::vector<const StandingRow*> rows;
  std::vector<const StandingRow*> lost;  // Those in which the rival is clearly ahead.
};

// The boards are indices of the cells. Nothing if they share no row of the contest.
std::optional<Margin> margin_over(const Standings& standings, const Contest& contest, size_t board,
                                  size_t rival);

struct Lead {
  size_t board = 0;             // The best placed, which need not be clear of the others.
  std::vector<Margin> margins;  // Over each board that it shares a row with, the closest first.

  bool is_clear() const;
  bool is_beaten() const;  // Then every board is, since different pairs share different rows.
};

// Nothing if no two boards share a row of the contest.
std::optional<Lead> lead_in(const Standings& standings, const Contest& contest);

}  // namespace flame::host::scores
