#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iostream>

#include "common/base/numbers.h"
#include "common/base/strings.h"
#include "common/options/recording_options.h"
#include "common/wire/recording_file.h"
#include "host/cli/board_options.h"
#include "host/cli/commands.h"
#include "host/cli/console.h"
#include "host/cli/raw_output_file.h"
#include "host/link/stress_session.h"
#include "host/scores/stress/stress_report.h"
#include "host/scores/stress/verdict.h"
#include "host/support/output_file.h"
#include "host/support/private_text.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 4> kLoads{"cpu", "memory", "io", "processes"};

int32_t parse_millicelsius(std::string_view text) {
  const double celsius =
      support::parse_scaled(text, {{"", 1}, {"C", 1}, {"c", 1}, {"°C", 1}}).value_or(0);
  if (celsius >= 1 && celsius <= 150) return std::lround(celsius * 1000);
  throw base::UsageError(
      fmt::format("--max-temp takes degrees Celsius from 1 to 150, as in 85, not {}", text));
}

uint32_t parse_processes(std::string_view text) {
  if (const auto count = base::whole_number(text, 1, UINT32_MAX)) return *count;
  throw base::UsageError(fmt::format("--processes takes a number above 0, not {}", text));
}

class StressCommand : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.positional("BOARD", board_, kBoardHelp);
    arguments.option("-d,--duration", "TIME", duration_,
                     "Run for TIME, as in 90s, 20m or 8h (default: 5m)");
    arguments.option("--loads", "A,B", loads_,
                     "Any of cpu, memory, io and processes (default: all)");
    arguments.option("--max-temp", "CELSIUS", max_temp_,
                     "Stop at this temperature (default: from each sensor's trip points, or 95)");
    arguments.option("-C,--cpu", "CPUS", cpus_, "Load only these CPUs, as in 0,2-3");
    arguments.option("-o,--output", "FILE.html", output_,
                     "The page, with the readings in FILE.csv beside it (default: a dated name)");
    arguments.flag("--force", overwrite_, "Overwrite those files instead of keeping them as .old");
    arguments.flag("--json", json_, "Print JSON");
    board_options_.declare(arguments);
    arguments.heading("Load settings");
    arguments.option("--memory", "SIZE", memory_,
                     "Size of the memory load (default: 1/4 of free memory, up to 1G)");
    arguments.option("--dir", "DIR", directory_, "The io load's directory on the board");
    arguments.option("--file-size", "SIZE", file_size_,
                     "Size of the io load's file (default: 64M)");
    arguments.option("--write-limit", "SIZE", write_limit_,
                     "The io load writes this much, then only reads (default: 256M)");
    arguments.option("--processes", "N", processes_,
                     "Processes alive at a time (default: 8 per CPU)");
  }

  int run() override {
    BoardOptions::check_address(board_);
    const wire::StartStress start = request();
    check_output();
    load_board(start);
    // First, since it is all that would remain if the files could not be written.
    (json_ ? scores::stress::write_stress_json : scores::stress::write_stress_text)(std::cout,
                                                                                    *run_);
    flush_standard_output();
    print_new_warnings(scores::stress::stress_warnings(*run_));
    support::write_file(page_path_,
                        [&](std::ostream& out) { scores::stress::write_stress_html(out, *run_); });
    print_note("Report: " + page_path_);
    readings_->update(*run_);
    print_note("Readings: " + readings_path_);
    if (run_->ending == scores::stress::Ending::kFinished ||
        run_->ending == scores::stress::Ending::kInterrupted)
      return 0;
    print_error(run_->ending_text);
    return 1;
  }

 private:
  wire::StartStress request() const {
    wire::StartStress start;
    for (const std::string& list : loads_) {
      for (const std::string_view load : base::split(list, ",")) {
        if (std::ranges::count(kLoads, load) == 0) {
          throw base::UsageError(
              fmt::format("there is no load {}; --loads takes {}", load, fmt::join(kLoads, ", ")));
        }
        start.add_loads(std::string(load));
      }
    }
    const auto is_given = [&](const std::string& value, const char* flag, const char* load) {
      if (value.empty()) return false;
      if (start.loads().empty() || std::ranges::count(start.loads(), load) != 0) return true;
      throw base::UsageError(
          fmt::format("{} is for the {} load, which --loads leaves out", flag, load));
    };
    const auto size = [&](const std::string& value, const char* flag, const char* load) {
      return is_given(value, flag, load) ? options::parse_size_bytes(flag, value) : 0;
    };
    start.set_memory_bytes(size(memory_, "--memory", "memory"));
    start.set_file_bytes(size(file_size_, "--file-size", "io"));
    start.set_write_limit_bytes(size(write_limit_, "--write-limit", "io"));
    if (is_given(directory_, "--dir", "io")) start.set_directory(directory_);
    if (is_given(processes_, "--processes", "processes")) {
      start.set_processes(parse_processes(processes_));
    }
    if (!duration_.empty()) start.set_duration_ms(options::parse_duration_ms(duration_));
    if (!max_temp_.empty()) start.set_limit_millicelsius(parse_millicelsius(max_temp_));
    if (!cpus_.empty()) {
      for (const uint32_t cpu : options::parse_cpu_list(cpus_)) start.add_cpus(cpu);
    }
    return start;
  }

  void check_output() {
    if (output_.empty()) {
      output_ = wire::dated_file_name("-stress.html", fmt::localtime(std::time(nullptr)).tm_gmtoff);
    }
    const std::string extension = support::lower_case_extension(output_);
    if (extension != ".html" && extension != ".csv") {
      throw base::UsageError("-o takes FILE.html or FILE.csv, and both are written, not " +
                             output_);
    }
    const auto path_of = [&](const char* kind) {
      return extension == kind ? output_ : fs::path(output_).replace_extension(kind).string();
    };
    wire::check_can_create(page_path_ = path_of(".html"));
    wire::check_can_create(readings_path_ = path_of(".csv"));
    ignore_sigpipe();
  }

  // Throws only if the load never started.
  void load_board(const wire::StartStress& start) {
    link::AgentLink link = board_options_.open(board_);
    StepLines live_line(1);
    readings_.emplace(readings_path_);
    const auto on_start = [&](const wire::StressStart& started) {
      run_.emplace(started, support::without_logins(link.board()));
      if (!overwrite_) {
        keep_earlier(page_path_);
        keep_earlier(readings_path_);
      }
      save_readings();
      announce();
    };
    const auto on_reading = [&](const wire::StressReading& reading) {
      run_->add(reading);
      save_readings();
      print_new_warnings(run_->notes);
      live_line.show(0, scores::stress::stress_live_line(*run_));
    };
    const auto on_end = [&](const wire::StressEnd& end, bool was_interrupted) {
      run_->finish(end, was_interrupted);
    };
    try {
      link::watch_stress(link, start, {on_start, on_reading, on_end});
    } catch (const base::Error& error) {
      if (!run_) throw;
      run_->ending_text = support::valid_utf8(support::without_logins(error.what()));
    }
    print_note("");  // Takes the place of the live line.
  }

  void announce() {
    print_note(fmt::format("Loading {} for {}; Ctrl-C stops it and draws the readings so far",
                           board_, support::span_text(run_->planned_s)));
    for (const scores::stress::LoadHistory& load : run_->loads) {
      print_note(
          fmt::format("  {}, {} at a time: {}", load.rate.name, load.workers, load.description));
    }
    if (run_->limit_celsius) {
      print_note(fmt::format("It stops at {:g} °C: {}", *run_->limit_celsius, run_->limit_source));
    }
    print_new_warnings(scores::stress::stress_warnings(*run_));
  }

  void print_new_warnings(const std::vector<std::string>& warnings) {
    for (const std::string& warning : warnings) {
      if (std::ranges::count(warned_, warning) == 0) print_warning(warned_.emplace_back(warning));
    }
  }

  // A full disk need not end the run, since the readings are in memory too.
  void save_readings() {
    try {
      readings_->update(*run_);
    } catch (const base::Error& error) {
      print_new_warnings({error.what()});
    }
  }

  std::string board_;
  std::string duration_;
  std::vector<std::string> loads_;
  std::string max_temp_;
  std::string cpus_;
  std::string output_;
  std::string page_path_;
  std::string readings_path_;
  std::string memory_;
  std::string directory_;
  std::string file_size_;
  std::string write_limit_;
  std::string processes_;
  bool overwrite_ = false;
  bool json_ = false;
  BoardOptions board_options_;
  std::optional<scores::stress::StressRun> run_;
  std::optional<scores::stress::ReadingsFile> readings_;
  std::vector<std::string> warned_;
};

}  // namespace

const CommandInfo kStressCommand = {
    make_command<StressCommand>, "stress",
    "Load a board for a set time, and watch its clock and temperature",
    "  flamehost stress ssh://root@board -d 20m -o heatsink.html\n"
    "  flamehost stress board:7000 --loads cpu --max-temp 80"};

}  // namespace flame::host::cli
