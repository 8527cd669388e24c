#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "host/scores/model/scores.h"

namespace flame::host::scores::logs {

struct LogScores {
  std::vector<Score> scores;  // In the order of the text.
  std::vector<std::string> warnings;
};

// Reads the output of the reference benchmark programs, as docs/formats.md lists them.
// Empty if `text` holds none. Throws Error, naming `source` and the line, rather than guess.
LogScores read_score_logs(std::string_view text, const std::string& source);

}  // namespace flame::host::scores::logs
