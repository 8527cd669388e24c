#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/scores/model/scores.h"

namespace flame::host::scores::logs {

// The reason for which a run that was cut short is invalid.
inline constexpr std::string_view kCutOff = "the log ends before the result";
inline constexpr std::string_view kCutBeforeValidation =
    "the log ends before CoreMark's validation";

inline bool is_cut_off(const Score& score) {
  return score.invalid_reason == kCutOff || score.invalid_reason == kCutBeforeValidation;
}

struct LogScores {
  // In the order of the text, but for sbc-bench's, which are in that of BoardScores. A clock of
  // 0 MHz says that the board's is not the score's, which is unknown.
  std::vector<Score> scores;
  std::vector<std::string> warnings;
  // What an sbc-bench log says of its board, such as its name and clocks. It has no scores.
  std::optional<BoardScores> board;
};

// Reads the output of the reference benchmark programs, as docs/formats.md lists them.
// Empty if `text` holds none. Throws Error, naming `source` and the line, rather than guess.
LogScores read_score_logs(std::string_view text, const std::string& source);

}  // namespace flame::host::scores::logs
