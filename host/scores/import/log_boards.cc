#include "host/scores/import/log_boards.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/base/error.h"
#include "host/support/text.h"

namespace flame::host::scores::importer {
namespace {

constexpr double kOneClockRatio = 1.02;

void take_clock_from_cpuinfo(BoardScores& board) {
  std::set<double> claims;
  for (const board::CpuDescription& cpu : board.description->cpus) {
    if (cpu.mhz) claims.insert(*cpu.mhz);
  }
  if (claims.empty()) return;
  const double lowest = *claims.begin();
  const double highest = *claims.rbegin();
  if (highest > kOneClockRatio * lowest) {
    board.warnings.push_back(fmt::format(
        "its cpuinfo gives clocks from {:.0f} to {:.0f} MHz; say which applied with --mhz", lowest,
        highest));
    return;
  }
  board.clock = {highest, ClockSource::kCpuinfo};
  board.warnings.push_back(fmt::format(
      "{:.0f} MHz is what its cpuinfo claims, which can be false; --mhz overrides it", highest));
  for (const board::ClusterDescription& cluster : board.description->clusters) {
    if (cluster.core_doubt.empty()) continue;
    board.warnings.push_back(
        fmt::format("the cpuinfo that gives the clock leaves the core in doubt ({}). {}",
                    cluster.core, cluster.core_doubt));
  }
}

bool has_several_clocks(const BoardScores& board) {
  std::set<double> clocks;
  for (const ClusterClock& cluster : board.cluster_clocks) {
    clocks.insert(cluster.measured_mhz.value_or(cluster.claimed.value_or(CpuClock()).mhz));
  }
  return !clocks.empty() && *clocks.rbegin() > kOneClockRatio * *clocks.begin();
}

// For a board whose clocks sbc-bench gave. The scores of other logs have none yet.
void settle_own_clocks(BoardScores& board, UserClock user) {
  if (!has_several_clocks(board)) {
    if (!user.mhz || !user.overrides_measured) return;
    board.clock = {*user.mhz, ClockSource::kUser};
    for (Score& score : board.scores) score.clock.reset();
    return;
  }
  bool has_others = false;
  for (Score& score : board.scores) {
    if (score.clock) continue;
    has_others = true;
    score.clock = {user.mhz.value_or(0), ClockSource::kUser};
  }
  if (has_others && !user.mhz) {
    board.warnings.emplace_back(
        "its cores have different clocks, and only sbc-bench says which a program ran on; give "
        "the clock of the other logs with --mhz");
  } else if (!has_others && user.mhz && user.overrides_measured) {
    board.warnings.emplace_back(
        "--mhz is not used, since its cores have different clocks, which sbc-bench measured");
  }
}

void add_file(LogFile& file, bool is_alone, BoardScores& board) {
  logs::LogScores& found = file.found;
  const std::string path = support::valid_utf8(file.path);
  if (found.scores.empty() && found.warnings.empty() && !file.cpuinfo) {
    board.warnings.push_back(path + " holds no output of a known program");
  } else if (!is_alone &&
             std::ranges::count(found.scores, logs::kCutOff, &Score::invalid_reason) > 0) {
    board.warnings.push_back(path + " is cut short, so a result is missing");
  }
  if (file.cpuinfo && (!board.description || board.description->clusters.empty())) {
    if (board.description) file.cpuinfo->model = board.description->model;
    board.description = std::move(file.cpuinfo);
  }
  std::ranges::move(found.scores, std::back_inserter(board.scores));
  for (const std::string& warning : found.warnings) {
    board.warnings.push_back(support::valid_utf8(warning));
  }
}

}  // namespace

LogFile read_log_file(std::string_view text, const std::string& path) {
  LogFile file{path, logs::read_score_logs(text, path)};
  try {
    file.cpuinfo = board::describe_cpuinfo(text, path);
  } catch (const base::Error& error) {
    if (file.found.scores.empty()) throw;
    file.found.warnings.push_back(fmt::format("left out a cpuinfo: {}", error.what()));
  }
  return file;
}

BoardScores board_of_logs(const std::string& name, std::vector<LogFile> files, UserClock user) {
  const auto survey = std::ranges::find_if(files, &LogFile::stands_alone);
  BoardScores board =
      survey == files.end() ? BoardScores() : survey->found.board.value_or(BoardScores());
  if (board.name.empty()) board.name = support::valid_utf8(name);
  for (LogFile& file : files) add_file(file, files.size() == 1, board);
  if (board.scores.empty()) return board;
  if (board.clock) {
    settle_own_clocks(board, user);
  } else if (user.mhz) {
    board.clock = {*user.mhz, ClockSource::kUser};
  } else if (board.description) {
    take_clock_from_cpuinfo(board);
  }
  return board;
}

}  // namespace flame::host::scores::importer
