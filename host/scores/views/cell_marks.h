#pragma once

#include <string>
#include <vector>

#include "host/scores/model/standings.h"

namespace flame::host::scores::views {

// A sentence for each way in which a board's figure was not made as the others in its row were.
std::vector<std::string> marks_of(const StandingRow& row, size_t board,
                                  const std::vector<BoardScores>& boards);

// Whether two boards' figures are known to come from the same program, compiler and flags.
bool are_built_alike(const StandingRow& row, size_t board, size_t other,
                     const std::vector<BoardScores>& boards);

}  // namespace flame::host::scores::views
