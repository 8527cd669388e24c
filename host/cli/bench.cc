#include <fmt/format.h>

#include <algorithm>
#include <iostream>

#include "common/base/strings.h"
#include "common/probes/probe_catalogue.h"
#include "common/probes/probe_settings.h"
#include "host/cli/board_options.h"
#include "host/cli/commands.h"
#include "host/cli/console.h"
#include "host/cli/raw_output_file.h"
#include "host/cli/score_options.h"
#include "host/cli/survey.h"
#include "host/scores/import/score_inputs.h"
#include "host/scores/views/score_report.h"
#include "host/support/output_file.h"

namespace flame::host::cli {
namespace {

class BenchCommand : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.positional("BOARD", boards_, kBoardHelp);
    arguments.option(
        "--probes", "A,B", probes_,
        fmt::format("{} (default: all, or none with --run)", fmt::join(probes::kProbeNames, ", ")));
    arguments.flag("--quick", quick_, "Run briefly; results are rougher, and marked as quick");
    arguments.option("--mhz", "N", mhz_, "Divide by this clock instead of the measured one");
    arguments.option("--name", "NAME", name_,
                     "The board's name in reports (default: its hostname, or BOARD if several)");
    output_.declare(arguments, "The results");
    arguments.flag("--details", details_, kDetailsHelp);
    arguments.flag("--json", json_, "Print JSON");
    board_options_.declare(arguments);
    program_options_.declare(arguments);
    arguments.heading("Probe settings");
    for (size_t i = 0; const probes::SettingFlag& flag : probes::setting_flags()) {
      arguments.option(std::string("--") + flag.name, flag.value_name, settings_[i++], flag.help);
    }
  }

  int run() override {
    SurveyPlan plan{boards_, request(), program_options_.programs(), details_};
    plan.label.set_name(name_);
    plan.label.set_user_mhz(parse_mhz(mhz_).value_or(0));
    if (!name_.empty() && boards_.size() > 1)
      throw base::UsageError("--name is for a single board");
    for (const std::string& board : boards_) BoardOptions::check_address(board);
    output_.check();

    auto [failures, every_probe_ran] = run_survey(plan, board_options_, output_);
    try {
      const bool are_valid = output_.bytes() == 0 || present();
      // A program that gave no score is among the failures already.
      if (!every_probe_ran || (!are_valid && (plan.programs.empty() || failures.empty()))) {
        failures.emplace_back("a probe failed its checks or could not run, so it has no score");
      }
      if (failures.empty()) output_.sync();
    } catch (const base::Error& error) {
      failures.emplace_back(error.what());
    }
    for (const std::string& failure : failures) print_error(failure);
    return failures.empty() ? 0 : 1;
  }

 private:
  wire::StartBench request() const {
    wire::StartBench start;
    start.set_quick(quick_);
    for (const std::string& list : probes_) {
      for (const std::string_view probe : base::split(list, ","))
        start.add_probes(std::string(probe));
    }
    probes::requested_probes(start);  // Refuses a wrong name before any board is reached.
    for (size_t i = 0; i < settings_.size(); ++i) {
      if (!settings_[i].empty())
        probes::add_setting(start, probes::setting_flags()[i], settings_[i]);
    }
    return start;
  }

  // Returns whether every score is valid.
  bool present() const {
    const std::vector<scores::BoardScores> boards =
        scores::importer::read_score_inputs({output_.path()}, std::nullopt);
    print_note("Results: " + output_.path());
    scores::views::write_score_report(std::cout, boards, terminal_format(json_, details_));
    flush_standard_output();
    if (json_) print_score_warnings(boards);
    // Last, so that a full disk does not cost the table.
    support::write_file(output_.page_path(), [&](std::ostream& out) {
      scores::views::write_score_report(out, boards, scores::views::ScoreFormat::kHtml);
    });
    print_note("Report: " + output_.page_path());
    return std::ranges::all_of(boards, [](const scores::BoardScores& board) {
      return std::ranges::all_of(board.scores, &scores::Score::valid);
    });
  }

  std::vector<std::string> boards_;
  std::vector<std::string> probes_;
  std::vector<std::string> settings_{probes::setting_flags().size()};
  std::string mhz_;
  std::string name_;
  bool quick_ = false;
  bool details_ = false;
  bool json_ = false;
  RawOutputFile output_{".bench"};
  BoardOptions board_options_;
  ProgramOptions program_options_;
};

}  // namespace

const CommandInfo kBenchCommand = {
    make_command<BenchCommand>, "bench",
    "Benchmark boards in parallel, and report their scores per MHz",
    "  flamehost bench board:7000 -o c910.bench\n"
    "  flamehost bench board:7000 --run ./coremark.exe -- 0 0 0x66 0\n"
    "  flamehost bench riscv-board arm-board --probes dhrystone,cache --quick"};

}  // namespace flame::host::cli
