#pragma once

#include <string>
#include <vector>

#include "host/scores/model/standings.h"

namespace flame::host::scores::views {

// "Linpack, order 200". It says "CoreMark" only of what EEMBC's program measured.
std::string row_title(const StandingRow& row);

struct AreaLead {
  Area area;
  std::optional<size_t> leader;  // In raw figures; on one thread, if any were compared.
  std::optional<double> ratio;   // Of the leader to the next board.
  std::string text;
};

// Who leads in integer work, floating point and memory. Empty for a single board.
std::vector<AreaLead> area_leads(const Standings& standings,
                                 const std::vector<BoardScores>& boards);

// How one core of a board does against another board's, in each of those. May be empty.
std::string speed_against(const Standings& standings, size_t board, size_t baseline,
                          const std::vector<BoardScores>& boards);

}  // namespace flame::host::scores::views
