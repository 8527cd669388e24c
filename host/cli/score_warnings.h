#pragma once

#include <vector>

#include "host/cli/console.h"
#include "host/score_views/sections.h"

namespace flame {

// For when the table, which has them, is not what the user sees.
inline void print_score_warnings(const std::vector<BoardScores>& boards) {
  for (const BoardScores& board : boards) {
    for (const std::string& text : board_warnings(board)) print_warning(board.name + ": " + text);
  }
}

}  // namespace flame
