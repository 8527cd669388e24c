#include "host/scores/import/log_boards.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/base/error.h"
#include "host/support/text.h"

namespace flame::host::scores::importer {
namespace {

constexpr double kOneClockRatio = 1.02;

// `flag` is how the user would give it another clock.
void take_clock_from_cpuinfo(BoardScores& board, const std::string& flag) {
  std::set<double> claims;
  for (const board::CpuDescription& cpu : board.description->cpus) {
    if (cpu.mhz) claims.insert(*cpu.mhz);
  }
  if (claims.empty()) return;
  const double lowest = *claims.begin();
  const double highest = *claims.rbegin();
  if (highest > kOneClockRatio * lowest) {
    board.warnings.push_back(
        fmt::format("its cpuinfo gives clocks from {:.0f} to {:.0f} MHz; say which applied with {}",
                    lowest, highest, flag));
    return;
  }
  board.clock = {highest, ClockSource::kCpuinfo};
  board.warnings.push_back(fmt::format(
      "{:.0f} MHz is what its cpuinfo claims, which can be false; {} overrides it", highest, flag));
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

bool is_of_no_known_program(const LogFile& file) {
  return file.found.scores.empty() && file.found.warnings.empty() && !file.cpuinfo;
}

// A 64-bit kernel may show a 32-bit program the older architecture's cpuinfo.
std::string_view family_of(const LogFile& file) {
  const auto& about =
      file.stands_alone() && file.found.board ? file.found.board->description : file.cpuinfo;
  if (!about) return "";
  const std::string& arch = about->arch;
  if (arch.starts_with("arm") || arch == "aarch64") return "arm";
  if (arch.starts_with("riscv")) return "riscv";
  return arch.find("86") == std::string::npos ? "" : "x86";
}

// An empty name may be any, and either may be cut short.
bool may_be_one_name(std::string_view a, std::string_view b) {
  return a.starts_with(b) || b.starts_with(a);
}

void add_file(LogFile& file, bool is_alone, BoardScores& board) {
  logs::LogScores& found = file.found;
  const std::string path = support::valid_utf8(file.path);
  if (!is_alone && std::ranges::any_of(found.scores, logs::is_cut_off)) {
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

bool claims_a_clock(const std::optional<board::BoardDescription>& cpuinfo) {
  return cpuinfo &&
         std::ranges::any_of(cpuinfo->cpus, [](const auto& cpu) { return cpu.mhz.has_value(); });
}

int detail_of_board(const LogFile& file) {
  if (!file.cpuinfo) return file.stands_alone() ? 1 : 0;
  const auto& clusters = file.cpuinfo->clusters;
  const bool names_cores =
      !clusters.empty() && std::ranges::count(clusters, "", &board::ClusterDescription::core) == 0;
  return 1 + (names_cores ? 2 : 0) + (file.cpuinfo->model.empty() ? 0 : 1);
}

bool are_of_different_boards(const LogFile& a, const LogFile& b) {
  if (!may_be_one_name(family_of(a), family_of(b))) return true;
  if (!a.cpuinfo || !b.cpuinfo) return false;
  if (!may_be_one_name(a.cpuinfo->model, b.cpuinfo->model)) return true;
  for (const board::ClusterDescription& ours : a.cpuinfo->clusters) {
    for (const board::ClusterDescription& theirs : b.cpuinfo->clusters) {
      if (may_be_one_name(ours.core, theirs.core)) return false;
    }
  }
  return !a.cpuinfo->clusters.empty() && !b.cpuinfo->clusters.empty();
}

std::string first_few(std::vector<std::string> texts, std::string_view separator) {
  if (const size_t count = texts.size(); count > kMostFilesNamed) {
    texts.resize(kMostFilesNamed);
    texts.push_back(fmt::format("and {} more", count - kMostFilesNamed));
  }
  return support::valid_utf8(support::joined(texts, separator));
}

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
  std::vector<std::string> unknown;
  for (LogFile& file : files) {
    if (is_of_no_known_program(file)) unknown.push_back(file.path);
    add_file(file, files.size() == 1, board);
  }
  if (!unknown.empty()) {
    board.warnings.push_back(fmt::format("{} {} no output of a known program",
                                         first_few(unknown, ", "),
                                         unknown.size() == 1 ? "holds" : "hold"));
  }
  if (board.scores.empty()) return board;
  if (board.clock) {
    settle_own_clocks(board, user);
  } else if (user.mhz && (user.overrides_claimed || !claims_a_clock(board.description))) {
    board.clock = {*user.mhz, ClockSource::kUser};
  } else if (board.description) {
    take_clock_from_cpuinfo(board,
                            user.mhz ? "--mhz " + support::valid_utf8(name) + "=N" : "--mhz");
  }
  return board;
}

}  // namespace flame::host::scores::importer
