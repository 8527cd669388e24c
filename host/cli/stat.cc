#include <fmt/format.h>

#include <iostream>

#include "host/cli/board_options.h"
#include "host/cli/commands.h"
#include "host/cli/console.h"
#include "host/cli/recording_flags.h"
#include "host/stat/stat_session.h"
#include "host/support/text.h"

namespace flame::host::cli {
namespace {

constexpr uint64_t kShortestIntervalMs = 10;

// A bare number is milliseconds, as in perf.
uint64_t parse_interval_ms(const std::string& text) {
  const uint64_t interval_ms =
      options::parse_duration_ms(support::consists_of(text, "0123456789.") ? text + "ms" : text);
  if (interval_ms < kShortestIntervalMs) {
    throw base::UsageError(
        fmt::format("-I takes milliseconds, at least {}, as in -I 1000", kShortestIntervalMs));
  }
  return interval_ms;
}

class StatCommand : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.positional("BOARD", board_, kBoardHelp);
    arguments.flag("--json", json_,
                   "Print JSON; with -I, a line for each interval, then the total");
    board_options_.declare_resumable(arguments, print_note, /*may_prompt=*/true);
    declare_target_flags(arguments, flags_, "count");

    arguments.heading("Counting");
    arguments.option(
        "-e,--event", "EVENT[,EVENT]", flags_.events,
        "Events to count (default: time, switches, faults, cycles, instructions and core events)");
    arguments.option(
        "-d,--duration", "TIME", flags_.duration,
        "Stop after TIME, as in 10s or 2m (default: until Ctrl-C or the target exits)");
    arguments.option("-C,--cpu", "CPUS", flags_.cpus, "Count only on these CPUs, as in 0,2-3");
    arguments.option("-I,--interval-print", "MS", interval_,
                     "Also print the counts every MS milliseconds");
    arguments.option("-r,--repeat", "N", runs_, "Count N times, and give the mean and its spread");
  }

  int run() override {
    const wire::StartCounting start = parse_request();
    link::AgentLink link = board_options_.open(board_);
    std::optional<CommandEcho> echo;
    stat::StatObserver observer;
    observer.on_start = [&](const stat::StatSubject& subject, size_t run) {
      echo.reset();
      if (run == 1) {
        print_note(fmt::format("Counting {} on {}; Ctrl-C ends it", subject.target, subject.board));
      } else {
        print_status(fmt::format("Run {} of {}", run, runs_));
      }
    };
    observer.on_command_output = [&](std::string_view bytes) {
      (echo ? *echo : echo.emplace()).write(bytes);
    };
    observer.on_interval = [&](const stat::StatSubject& subject,
                               const stat::StatInterval& interval) {
      (json_ ? stat::write_interval_json : stat::write_interval_table)(std::cout, subject,
                                                                       interval);
      check_standard_output();
    };
    observer.on_result = [&](const stat::StatSubject& subject, const stat::StatResult& result) {
      echo.reset();
      if (runs_ > 1) print_note(fmt::format("Runs: {}", result.ends.size()));
      (json_ ? stat::write_stat_json : stat::write_stat_table)(std::cout, subject, result);
      flush_standard_output();
      for (const std::string& warning : result.warnings) print_warning(warning);
    };
    stat::run_stat(link, start, runs_, observer);
    return 0;
  }

 private:
  wire::StartCounting parse_request() const {
    wire::StartCounting start;
    *start.mutable_target() = options::parse_recording_flags(flags_);
    if (!interval_.empty()) start.mutable_request()->set_interval_ms(parse_interval_ms(interval_));
    if (runs_ == 0) throw base::UsageError("-r takes the number of runs, as in -r 5");
    if (runs_ > 1 && !interval_.empty()) {
      throw base::UsageError("-I follows one run and -r averages several; give only one");
    }
    if (runs_ > 1 && flags_.command.empty() && flags_.duration.empty()) {
      throw base::UsageError("-r needs runs that end; give -- COMMAND or -d TIME");
    }
    return start;
  }

  std::string board_;
  bool json_ = false;
  std::string interval_;
  size_t runs_ = 1;
  BoardOptions board_options_;
  options::RecordingFlags flags_;
};

}  // namespace

const CommandInfo kStatCommand = {
    make_command<StatCommand>, "stat",
    "Count cycles, instructions, faults, switches and other events",
    "  flamehost stat board:7000 -- ./gateway --once\n"
    "  flamehost stat board --name gateway -d 10s -I 1000\n"
    "  flamehost stat board -r 5 -e cycles,instructions --json -- ./decode clip.bin"};

}  // namespace flame::host::cli
