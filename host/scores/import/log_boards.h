#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/scores/import/logs/score_logs.h"

namespace flame::host::scores::importer {

struct LogFile {
  std::string path;
  logs::LogScores found;
  std::optional<board::BoardDescription> cpuinfo;

  // As sbc-bench's do.
  bool stands_alone() const { return found.board && !found.scores.empty(); }
  bool has_clock() const { return stands_alone() && found.board->clock; }
};

// Throws Error rather than guess at a result.
LogFile read_log_file(std::string_view text, const std::string& path);

// --mhz, which overrides a measured clock only if no input lacks one.
struct UserClock {
  std::optional<double> mhz;
  bool overrides_measured = false;
};

// The logs of one board, of which one at most stands alone. It is called `name` unless a log names
// it. It may have no scores.
BoardScores board_of_logs(const std::string& name, std::vector<LogFile> files, UserClock user);

}  // namespace flame::host::scores::importer
