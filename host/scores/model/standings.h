#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/scores/model/metrics.h"

namespace flame::host::scores {

// How boards stand in each headline metric. All of it points into the boards that it was made of.

enum class Area : uint8_t { kInteger, kFloatingPoint, kMemory, kStorage, kNetwork };

std::string_view area_name(Area area);

enum class Place : uint8_t { kOther, kWinner, kLevel };  // Level: at the top, within the spread.

// A board's raw or per-MHz figure among the others' in its row.
struct Standing {
  std::optional<double> speed;  // More is better. Nothing for a figure that cannot compete.
  std::optional<double> ratio;  // Over the first speed in the row, if there are several.
  Place place = Place::kOther;
};

struct StandingCell {
  const Score* score = nullptr;  // Null if the board has none.
  Figures figures;
  size_t candidates = 0;             // The valid scores of which this is the best,
  bool of_several_clusters = false;  // and whether they ran on different cores.
  double spread = 0;                 // As it is judged by.
  std::string caveat;
  bool of_several_builds = false;  // Of the user's.
  // Where the board has both our probe's scores and the user's build's, the best of those not
  // shown.
  const Score* other_method = nullptr;
  Standing raw;
  Standing per_mhz;  // Only core-bound scores compete in it.
};

// One kind of work, whichever program did it.
struct StandingRow {
  const Score* sample = nullptr;  // One of its scores.
  Metric metric;
  Area area = Area::kInteger;
  bool threaded = false;
  std::string work;
  std::vector<StandingCell> cells;  // One for each board.

  size_t boards() const;  // That have a score.
};

struct Standings {
  std::vector<StandingRow> rows;
  // These compare nothing, and their boards have other rows.
  std::vector<StandingRow> left_out;

  bool compares_boards() const;
};

Standings standings_of(const std::vector<BoardScores>& boards);

}  // namespace flame::host::scores
