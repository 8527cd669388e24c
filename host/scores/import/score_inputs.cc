#include "host/scores/import/score_inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <filesystem>
#include <map>
#include <set>

#include "common/base/error.h"
#include "common/wire/packet.h"
#include "host/scores/import/logs/score_logs.h"
#include "host/scores/import/run_scores.h"
#include "host/support/input_file.h"
#include "host/support/text.h"

namespace flame::host::scores::importer {
namespace {

namespace fs = std::filesystem;

struct InputFile {
  std::string path;
  std::string bytes;

  bool is_bench() const { return bytes.starts_with(wire::kMagic); }
};

// One .bench file, or the logs of one board.
struct InputGroup {
  std::string name;
  fs::path directory;  // Set where the directory is what names the board.
  std::vector<InputFile> files;
};

bool is_named_for_a_program(const fs::path& path) {
  static const std::set<std::string> kPrograms = {"coremark", "cpuinfo", "dhrystone", "linpack",
                                                  "nbench",   "stream",  "sysbench",  "whetstone"};
  return kPrograms.contains(boost::algorithm::to_lower_copy(path.stem().string()));
}

void add_file(const fs::path& path, bool by_directory, std::vector<InputGroup>& groups) {
  InputFile file{support::input_name(path), support::read_input(path)};
  if (file.is_bench() || !by_directory) {
    groups.push_back({path == "-" ? file.path : path.stem().string(), {}, {std::move(file)}});
    return;
  }
  const fs::path directory = fs::absolute(path).lexically_normal().parent_path();
  auto group = std::ranges::find(groups, directory, &InputGroup::directory);
  if (group == groups.end()) group = groups.insert(groups.end(), {directory.filename(), directory});
  group->files.push_back(std::move(file));
}

std::vector<InputGroup> group_inputs(const std::vector<std::string>& inputs) {
  std::vector<InputGroup> groups;
  for (const std::string& input : inputs) {
    if (std::error_code ignored; !fs::is_directory(input, ignored)) {
      add_file(input, is_named_for_a_program(input), groups);
      continue;
    }
    std::set<fs::path> paths;
    for (const fs::directory_entry& entry : fs::directory_iterator(input)) {
      const fs::path extension = entry.path().extension();
      if (entry.is_regular_file() && (extension == ".txt" || extension == ".log" ||
                                      extension == ".bench" || is_named_for_a_program(entry))) {
        paths.insert(entry);
      }
    }
    if (paths.empty()) throw base::Error(input + " has no .txt, .log or .bench file");
    for (const fs::path& path : paths) add_file(path, true, groups);
  }
  return groups;
}

void take_clock_from_cpuinfo(BoardScores& board) {
  std::set<double> claims;
  for (const board::CpuDescription& cpu : board.description->cpus) {
    if (cpu.mhz) claims.insert(*cpu.mhz);
  }
  if (claims.empty()) return;
  const double lowest = *claims.begin();
  const double highest = *claims.rbegin();
  if (highest > 1.02 * lowest) {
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

BoardScores read_logs(const InputGroup& group, std::optional<double> user_mhz) {
  BoardScores board{.name = support::valid_utf8(group.name)};
  for (const InputFile& file : group.files) {
    logs::LogScores found = logs::read_score_logs(file.bytes, file.path);
    std::optional<board::BoardDescription> description =
        board::describe_cpuinfo(file.bytes, file.path);
    if (found.scores.empty() && found.warnings.empty() && !description) {
      found.warnings.push_back(support::valid_utf8(file.path) +
                               " holds no output of a known program");
    }
    if (description && !board.description) board.description = std::move(description);
    std::ranges::move(found.scores, std::back_inserter(board.scores));
    std::ranges::move(found.warnings, std::back_inserter(board.warnings));
  }
  if (board.scores.empty()) {
    const std::string source =
        group.files.size() == 1 ? group.files[0].path : group.directory.string();
    throw base::Error(
        source + (board.description
                      ? " has a cpuinfo but no results; put it in one file with that "
                        "board's logs, or give their directory"
                      : " has no benchmark results; give a .bench file, or the output of "
                        "Dhrystone, CoreMark, Whetstone, Linpack, STREAM, nbench or sysbench"));
  }
  if (user_mhz) {
    board.clock = {*user_mhz, ClockSource::kUser};
  } else if (board.description) {
    take_clock_from_cpuinfo(board);
  }
  return board;
}

// Two runs of one board have one name, and their files say which is which.
void make_names_distinct(std::vector<BoardScores>& boards, const std::vector<std::string>& files) {
  std::map<std::string, int> count;
  for (const BoardScores& board : boards) ++count[board.name];
  std::map<std::string, int> seen;
  for (size_t index = 0; index < boards.size(); ++index) {
    std::string& name = boards[index].name;
    if (count[name] > 1 && name != files[index]) name += " (" + files[index] + ")";
    if (const int number = ++seen[name]; number > 1) name += fmt::format(" #{}", number);
  }
}

}  // namespace

std::vector<BoardScores> read_score_inputs(const std::vector<std::string>& inputs,
                                           std::optional<double> user_mhz) {
  const std::vector<InputGroup> groups = group_inputs(inputs);
  const auto is_bench = [](const InputGroup& group) { return group.files.front().is_bench(); };
  const bool overrides_measured = std::ranges::all_of(groups, is_bench);

  std::vector<BoardScores> boards;
  std::vector<std::string> file_names;
  for (const InputGroup& group : groups) {
    if (is_bench(group)) {
      for (const BenchRun& run : read_bench_runs(group.files[0].bytes, group.files[0].path)) {
        boards.push_back(scores_of_run(run, overrides_measured ? user_mhz : std::nullopt));
        if (boards.back().name.empty()) boards.back().name = support::valid_utf8(group.name);
      }
    } else {
      boards.push_back(read_logs(group, user_mhz));
    }
    for (size_t index = file_names.size(); index < boards.size(); ++index) {
      boards[index].input = &group - groups.data();
      boards[index].own_name = boards[index].name;
    }
    file_names.resize(boards.size(), support::valid_utf8(group.name));
  }
  make_names_distinct(boards, file_names);
  return boards;
}

}  // namespace flame::host::scores::importer
