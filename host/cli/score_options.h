#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/cli/console.h"
#include "host/scores/views/score_report.h"
#include "host/scores/views/sections.h"

namespace flame::host::cli {

// "1200", "1200MHz" or "1.2GHz"; nothing for "". Throws UsageError.
std::optional<double> parse_mhz(const std::string& text);

inline constexpr const char* kDetailsHelp =
    "Also print the verdicts, figures and rankings that are folded away";

inline scores::views::ScoreFormat terminal_format(bool json, bool details) {
  if (json) return scores::views::ScoreFormat::kJson;
  return details ? scores::views::ScoreFormat::kFullTable : scores::views::ScoreFormat::kTable;
}

// Prints the warnings when the user does not see the table, which includes them.
inline void print_score_warnings(const std::vector<scores::BoardScores>& boards) {
  for (const scores::BoardScores& board : boards) {
    for (const std::string& text : scores::views::board_warnings(board))
      print_warning(board.name + ": " + text);
  }
}

}  // namespace flame::host::cli
