#include "host/scores/import/score_inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include "common/base/error.h"
#include "common/wire/packet.h"
#include "host/scores/import/log_boards.h"
#include "host/scores/import/run_scores.h"
#include "host/support/input_file.h"
#include "host/support/output_file.h"
#include "host/support/text.h"

namespace flame::host::scores::importer {
namespace {

namespace fs = std::filesystem;

// One .bench file, or the logs of one board.
struct InputGroup {
  std::string name;
  std::string path;
  fs::path directory;  // Set where it is one of a directory's files, and so may be left out.
  std::string bench_bytes;
  std::vector<LogFile> logs;
  std::vector<std::string> failures;  // Of the files that are left out.
  std::vector<std::string> unread;    // Their names do not suggest a log.

  bool is_bench() const { return !bench_bytes.empty(); }
  bool lacks_a_clock() const {
    const auto has_scores = [](const LogFile& log) { return !log.found.scores.empty(); };
    return std::ranges::any_of(logs, has_scores) && std::ranges::none_of(logs, &LogFile::has_clock);
  }
  bool lacks_even_a_claim() const {
    return lacks_a_clock() && std::ranges::none_of(logs, claims_a_clock, &LogFile::cpuinfo);
  }
};

bool is_named_for_a_program(const fs::path& path) {
  static const std::set<std::string> kPrograms = {
      "7-zip",   "7z",     "7zip",   "coremark", "cpuinfo",      "dhry",  "dhrystone",
      "linpack", "nbench", "stream", "sysbench", "tinymembench", "whets", "whetstone"};
  return kPrograms.contains(boost::algorithm::to_lower_copy(path.stem().string()));
}

InputGroup& logs_of(const fs::path& directory, std::vector<InputGroup>& groups) {
  const auto known = std::ranges::find_if(groups, [&](const InputGroup& group) {
    return group.directory == directory && !group.is_bench();
  });
  if (known != groups.end()) return *known;
  return groups.emplace_back(InputGroup{directory.filename(), directory, directory});
}

fs::path directory_of(const fs::path& file) {
  return fs::absolute(file).lexically_normal().parent_path();
}

InputGroup read_file(const fs::path& path) {
  InputGroup group{.path = support::input_name(path)};
  group.name = path == "-" ? group.path : path.stem().string();
  std::string bytes = support::read_input(path);
  if (bytes.starts_with(wire::kMagic)) {
    group.bench_bytes = std::move(bytes);
  } else {
    group.logs.push_back(read_log_file(bytes, group.path));
  }
  return group;
}

// One bad file does not cost a board its other results.
void add_to_its_directory(const fs::path& path, bool was_named, std::vector<InputGroup>& groups) {
  try {
    InputGroup file = read_file(path);
    if (!file.is_bench()) {
      logs_of(directory_of(path), groups).logs.push_back(std::move(file.logs.front()));
      return;
    }
    if (!was_named) file.directory = directory_of(path);
    groups.push_back(std::move(file));
  } catch (const base::Error& error) {
    logs_of(directory_of(path), groups).failures.emplace_back(error.what());
  }
}

void add_directory(const std::string& input, std::vector<InputGroup>& groups) {
  std::set<fs::path> paths;
  std::set<std::string> unread;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(input, error)) {
    const std::string name = entry.path().filename();
    if (std::error_code ignored; !entry.is_regular_file(ignored) || name.starts_with('.')) continue;
    const std::string extension = support::lower_case_extension(name);
    const auto is_one_of = [&](std::initializer_list<std::string_view> extensions) {
      return std::ranges::count(extensions, extension) > 0;
    };
    if (is_one_of({".html", ".md", ".csv", ".json"})) continue;  // Our own reports.
    if (is_one_of({".txt", ".log", ".bench"}) || is_named_for_a_program(entry)) {
      paths.insert(entry);
    } else {
      unread.insert(name);
    }
  }
  if (error) throw base::errno_error("cannot read " + input, error.value());
  if (paths.empty()) throw base::Error(input + " has no .txt, .log or .bench file");
  for (const fs::path& path : paths) add_to_its_directory(path, false, groups);
  if (unread.empty()) return;
  const fs::path directory = directory_of(*paths.begin());
  for (InputGroup& group : groups) {
    if (group.directory != directory || group.logs.empty()) continue;
    group.unread.assign(unread.begin(), unread.end());
  }
}

// Empties `group` into one for each board, if its logs describe several. Throws Error if a result
// could then be from more than one.
std::vector<InputGroup> take_different_boards(InputGroup& group) {
  const auto fullest = std::ranges::max_element(group.logs, {}, detail_of_board);
  const auto is_another = [&](const LogFile& log) {
    return are_of_different_boards(*fullest, log);
  };
  if (std::ranges::none_of(group.logs, is_another)) return {};

  std::ranges::stable_sort(group.logs, std::greater(), detail_of_board);
  std::vector<InputGroup> boards;
  for (LogFile& log : std::exchange(group.logs, {})) {
    const auto fits = [&](const InputGroup& board) {
      return !are_of_different_boards(board.logs.front(), log);
    };
    auto board = std::ranges::find_if(boards, fits);
    if (board == boards.end()) {
      board = boards.insert(board, {fs::path(log.path).stem(), log.path, group.directory});
    } else if (const auto other = std::find_if(board + 1, boards.end(), fits);
               other != boards.end() && !log.found.scores.empty()) {
      throw base::Error(
          fmt::format("{} and {} describe different boards, and {} does not say which it is from; "
                      "give each board a directory of its own",
                      board->path, other->path, log.path));
    }
    board->logs.push_back(std::move(log));
  }
  return boards;
}

// A directory with several logs of sbc-bench is a collection of boards.
std::vector<InputGroup> split_collections(std::vector<InputGroup> groups) {
  std::vector<InputGroup> split;
  for (InputGroup& group : groups) {
    if (std::ranges::count_if(group.logs, &LogFile::stands_alone) > 1) {
      for (LogFile& log : std::exchange(group.logs, {})) {
        if (log.stands_alone()) {
          split.push_back({fs::path(log.path).stem(), log.path, group.directory});
          split.back().logs.push_back(std::move(log));
        } else {
          group.logs.push_back(std::move(log));
        }
      }
    }
    std::ranges::move(take_different_boards(group), std::back_inserter(split));
    split.push_back(std::move(group));
  }
  return split;
}

std::vector<InputGroup> group_inputs(const std::vector<std::string>& inputs) {
  std::vector<InputGroup> groups;
  for (const std::string& input : inputs) {
    std::error_code ignored;
    if (fs::is_directory(input, ignored)) {
      add_directory(input, groups);
    } else if (is_named_for_a_program(input) && fs::exists(input, ignored)) {
      add_to_its_directory(input, true, groups);
    } else {
      groups.push_back(read_file(input));
    }
  }
  return split_collections(std::move(groups));
}

// What a group gave. Without boards, the warnings say what became of its files.
struct Outcome {
  std::vector<BoardScores> boards;
  std::vector<std::string> warnings;
  std::string error;  // For when nothing beside it gives a board either.
};

Outcome read_bench(const InputGroup& group, UserClock user) try {
  Outcome outcome;
  for (const BenchRun& run : read_bench_runs(group.bench_bytes, group.path)) {
    BoardScores& board = outcome.boards.emplace_back(
        scores_of_run(run, user.overrides_measured ? user.mhz : std::nullopt));
    if (board.name.empty()) board.name = support::valid_utf8(group.name);
  }
  return outcome;
} catch (const base::Error& error) {
  return {{}, {support::valid_utf8(fmt::format("left out: {}", error.what()))}, error.what()};
}

Outcome read_logs(InputGroup& group, UserClock user) {
  const bool is_one_file = group.logs.size() + group.failures.size() == 1;
  const std::string source = is_one_file && !group.logs.empty() ? group.logs[0].path : group.path;
  const bool is_explained =
      !is_one_file || group.logs.empty() || !group.logs[0].found.warnings.empty();
  BoardScores board = board_of_logs(group.name, std::move(group.logs), user);
  for (size_t index = 0; index < std::min(group.failures.size(), kMostFilesNamed); ++index) {
    board.warnings.push_back(support::valid_utf8("left out: " + group.failures[index]));
  }
  if (group.failures.size() > kMostFilesNamed) {
    board.warnings.push_back(
        fmt::format("left out {} files in all, which are empty or damaged", group.failures.size()));
  }
  if (!group.unread.empty()) {
    board.warnings.push_back(fmt::format("did not read {}, as a log's name ends in .txt or .log",
                                         first_few(group.unread, ", ")));
  }
  if (!board.scores.empty()) return {{std::move(board)}};
  if (is_one_file && !group.failures.empty()) return {{}, board.warnings, group.failures[0]};
  std::string error =
      source + (board.description
                    ? " has a cpuinfo but no results; put it in one file with that board's logs, "
                      "or give their directory"
                    : " has no benchmark results; give a .bench file, or the output of Dhrystone, "
                      "CoreMark, Whetstone, Linpack, STREAM, nbench, sysbench, 7-Zip, tinymembench "
                      "or sbc-bench");
  if (is_explained && !board.warnings.empty())
    error += " (" + first_few(board.warnings, "; ") + ")";
  return {{}, std::move(board.warnings), error};
}

// To the first board from the same directory. Throws Error if there is none.
void pass_on_warnings(size_t index, const std::vector<InputGroup>& groups,
                      std::vector<Outcome>& outcomes) {
  const fs::path& directory = groups[index].directory;
  for (size_t other = 0; other < groups.size() && !directory.empty(); ++other) {
    if (groups[other].directory != directory || outcomes[other].boards.empty()) continue;
    std::ranges::move(outcomes[index].warnings,
                      std::back_inserter(outcomes[other].boards.front().warnings));
    return;
  }
  if (!outcomes[index].error.empty()) throw base::Error(outcomes[index].error);
}

void check_names(const std::map<std::string, double>& mhz_by_name,
                 const std::vector<InputGroup>& groups) {
  for (const auto& [name, mhz] : mhz_by_name) {
    if (std::ranges::count(groups, name, &InputGroup::name) +
            std::ranges::count(groups, name, &InputGroup::path) >
        0)
      continue;
    std::vector<std::string> names;
    names.reserve(groups.size());
    for (const InputGroup& group : groups) names.push_back(group.name);
    throw base::UsageError(
        fmt::format("--mhz names {}, but the inputs are called {}", name, first_few(names, ", ")));
  }
}

// Different boards seldom have one clock, and their ratio per MHz would only be the raw one.
void warn_of_one_clock(std::vector<BoardScores>& boards, const std::vector<InputGroup>& groups) {
  const auto name_of = [&](const BoardScores& board) {
    const InputGroup& group = groups[board.input];
    return support::valid_utf8(
        std::ranges::count(groups, group.name, &InputGroup::name) > 1 ? group.path : group.name);
  };
  const BoardScores* first = nullptr;
  for (BoardScores& board : boards) {
    if (board.start_unix_s || !board.clock || board.clock->source != ClockSource::kUser) continue;
    if (first == nullptr) {
      first = &board;
      continue;
    }
    board.warnings.push_back(
        fmt::format("--mhz gives it the clock of {0} too; if theirs differ, give --mhz {0}=N,{1}=N",
                    name_of(*first), name_of(board)));
  }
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
                                           std::optional<double> user_mhz,
                                           const std::map<std::string, double>& mhz_by_name) {
  std::vector<InputGroup> groups = group_inputs(inputs);
  check_names(mhz_by_name, groups);
  const UserClock for_all{user_mhz, std::ranges::none_of(groups, &InputGroup::lacks_even_a_claim),
                          std::ranges::none_of(groups, &InputGroup::lacks_a_clock)};
  std::vector<Outcome> outcomes;
  outcomes.reserve(groups.size());
  for (InputGroup& group : groups) {
    const auto named = mhz_by_name.find(mhz_by_name.contains(group.path) ? group.path : group.name);
    const UserClock user =
        named == mhz_by_name.end() ? for_all : UserClock{named->second, true, true};
    outcomes.push_back(group.is_bench() ? read_bench(group, user) : read_logs(group, user));
  }
  for (size_t index = 0; index < groups.size(); ++index) {
    if (outcomes[index].boards.empty()) pass_on_warnings(index, groups, outcomes);
  }

  std::vector<BoardScores> boards;
  std::vector<std::string> file_names;
  for (size_t index = 0; index < groups.size(); ++index) {
    for (BoardScores& board : outcomes[index].boards) {
      board.input = index;
      board.own_name = board.name;
      boards.push_back(std::move(board));
      file_names.push_back(support::valid_utf8(groups[index].name));
    }
  }
  if (user_mhz) warn_of_one_clock(boards, groups);
  make_names_distinct(boards, file_names);
  return boards;
}

}  // namespace flame::host::scores::importer
