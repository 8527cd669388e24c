#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/scores/import/logs/score_logs.h"

namespace flame::host::scores::importer {

// A directory can have hundreds of files that give nothing, whose names would bury the report.
inline constexpr size_t kMostFilesNamed = 5;

struct LogFile {
  std::string path;
  logs::LogScores found;
  std::optional<board::BoardDescription> cpuinfo;

  // As sbc-bench's do.
  bool stands_alone() const { return found.board && !found.scores.empty(); }
  bool has_clock() const { return stands_alone() && found.board->clock; }
};

bool claims_a_clock(const std::optional<board::BoardDescription>& cpuinfo);

// How much it says of its board: 0 for nothing, and more for more.
int detail_of_board(const LogFile& file);

// Whether they cannot be of one board, even if a cpuinfo is cut short.
bool are_of_different_boards(const LogFile& a, const LogFile& b);

// "a, b, c, d, e, and 2 more"
std::string first_few(std::vector<std::string> texts, std::string_view separator);

// Throws Error rather than guess at a result.
LogFile read_log_file(std::string_view text, const std::string& path);

// --mhz. It overrides a claimed or a measured clock only if no input knows less of its own.
struct UserClock {
  std::optional<double> mhz;
  bool overrides_claimed = false;
  bool overrides_measured = false;
};

// The logs of one board, of which one at most stands alone. It is called `name` unless a log names
// it. It may have no scores.
BoardScores board_of_logs(const std::string& name, std::vector<LogFile> files, UserClock user);

}  // namespace flame::host::scores::importer
