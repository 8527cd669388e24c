#include "host/scores/import/program_run.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "common/base/error.h"
#include "common/base/strings.h"
#include "host/scores/import/logs/score_logs.h"
#include "host/support/text.h"

namespace flame::host::scores::importer {
namespace {

std::string excerpt(std::string_view text) {
  constexpr size_t kLongestExcerpt = 200;
  return support::valid_utf8(text.substr(0, kLongestExcerpt));
}

// Why nothing that it printed can be a score. Usually empty.
std::string fault_of_run(const wire::ProbeResult& result) {
  const wire::ProgramRun& run = result.program();
  if (!result.error().empty()) return excerpt(result.error());
  if (run.signal() != 0) {
    return fmt::format("it was killed by signal {} ({}){}", run.signal(),
                       strsignal(static_cast<int>(run.signal())),
                       run.signal() == SIGILL ? "; build it with a -march that this core has" : "");
  }
  // CPU time is counted in ticks.
  if (run.cpu_s() > 1.2 * run.elapsed_s() * result.cpus_size() + 0.1) {
    return "it moved to more CPUs than it was given; --threads gives it more";
  }
  return "";
}

std::string why_nothing_was_read(const wire::ProgramRun& run) {
  const std::string_view text = base::trimmed(run.output());
  if (run.exit_code() != 0) {
    return fmt::format("it exited with status {}{}{}", run.exit_code(), text.empty() ? "" : ": ",
                       excerpt(text.substr(text.rfind('\n') + 1)));
  }
  if (text.empty()) return "it printed nothing";
  return "its output is not that of CoreMark, Dhrystone, STREAM or another program that flamehost "
         "can read";
}

// Threads that took turns on fewer CPUs did the work of those CPUs. A program that tries several
// numbers of threads has a better figure for that.
void fit_threads_to_cpus(std::vector<Score>& scores, uint32_t cpus) {
  const std::vector<Score> all = scores;
  std::erase_if(scores, [&](const Score& score) {
    return score.threads > cpus && std::ranges::any_of(all, [&](const Score& other) {
             return other.threads == cpus && other.probe == score.probe &&
                    other.metric == score.metric;
           });
  });
  for (Score& score : scores) {
    if (score.threads <= cpus) continue;
    score.notes.push_back(
        fmt::format("Its {} threads shared {} CPU{}.", score.threads, cpus, cpus == 1 ? "" : "s"));
    score.threads = cpus;
  }
}

}  // namespace

ProgramScores read_program_run(const wire::ProbeResult& result) {
  const wire::ProgramRun& run = result.program();
  const std::string name = excerpt(result.probe());
  ProgramScores read;
  std::string cause = fault_of_run(result);
  try {
    logs::LogScores found = logs::read_score_logs(run.output(), "the output of " + name);
    if (found.scores.size() + found.warnings.size() > kMostProgramScores) {
      throw base::Error(fmt::format("it printed over {} results", kMostProgramScores));
    }
    read.scores = std::move(found.scores);
    read.warnings = std::move(found.warnings);
  } catch (const base::Error& error) {
    if (cause.empty()) cause = support::valid_utf8(error.what());
  }

  const std::string arguments = fmt::format("{}", fmt::join(run.arguments(), " "));
  for (Score& score : read.scores) {
    read.threads = std::max(read.threads, score.threads);
    score.parameters.emplace_back("command", support::joined({name, excerpt(arguments)}, " "));
    if (!cause.empty()) score.invalid_reason = cause;
  }
  fit_threads_to_cpus(read.scores, std::max(result.cpus_size(), 1));

  if (std::ranges::any_of(read.scores, &Score::valid)) {
    // Dhrystone's main returns no value, so its status can be anything.
    if (run.exit_code() == 0) return read;
    read.warnings.push_back(
        fmt::format("{} printed its results, but exited with status {}", name, run.exit_code()));
    return read;
  }
  if (cause.empty()) {
    cause = read.scores.empty() ? why_nothing_was_read(run) : read.scores.front().invalid_reason;
  }
  read.failure =
      fmt::format("{} gave no score: {}{}", name, cause,
                  run.read_input() ? "; it asked for input, of which --input gives a line" : "");
  return read;
}

}  // namespace flame::host::scores::importer
