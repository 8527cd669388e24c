#pragma once

#include <vector>

#include "host/cli/console.h"
#include "host/scores/scores.h"

namespace flame {

// For when the table, which has them, is not what the user sees.
inline void print_score_warnings(const std::vector<BoardScores>& boards) {
  for (const BoardScores& board : boards) {
    for (const std::string& text : board.warnings) print_warning(board.name + ": " + text);
    if (!board.clock) print_warning(board.name + ": no clock is known; give it with --mhz");
  }
}

}  // namespace flame
