#include <fmt/format.h>

#include <algorithm>
#include <iostream>

#include "host/cli/board_options.h"
#include "host/cli/commands.h"
#include "host/cli/console.h"
#include "host/cli/kept_output.h"
#include "host/cli/mhz_option.h"
#include "host/cli/score_warnings.h"
#include "host/link/bench_session.h"
#include "host/score_inputs/score_inputs.h"
#include "host/score_views/score_report.h"
#include "host/support/output_file.h"
#include "proto/probe_settings.h"
#include "proto/strings.h"

namespace flame {
namespace {

class BenchCommand : public Command {
 public:
  Help help() const override {
    return {"bench", "Benchmark boards, and report their scores per MHz",
            "  flamehost bench board:7000 -o c910.bench\n"
            "  flamehost bench riscv-board arm-board --probes dhrystone,cache --quick"};
  }

  void declare(Arguments& arguments) override {
    arguments.positional("BOARD", boards_, kBoardHelp);
    arguments.option("--probes", "A,B", probes_,
                     "dhrystone, coremark, stream, cache (default: all)");
    arguments.flag("--quick", quick_, "Shorter and rougher, and marked so");
    arguments.option("--mhz", "N", mhz_, "Divide by this clock instead of the measured one");
    arguments.option("--name", "NAME", name_,
                     "Its name in reports (default: hostname; of several, BOARD)");
    output_.declare(arguments, "The results");
    arguments.flag("--json", json_, "Print JSON");
    board_options_.declare(arguments);
    arguments.heading("Sizes and places");
    for (size_t i = 0; const SettingFlag& flag : setting_flags()) {
      arguments.option(std::string("--") + flag.name, flag.value_name, settings_[i++], flag.help);
    }
  }

  int run() override {
    label_.mutable_label()->set_name(name_);
    label_.mutable_label()->set_user_mhz(parse_mhz(mhz_).value_or(0));
    if (!name_.empty() && boards_.size() > 1) throw UsageError("--name is for a single board");
    for (const std::string& board : boards_) BoardOptions::check_address(board);
    const wire::StartBench start = request();
    output_.check();

    std::vector<std::string> failures;
    bool interrupted = false;
    for (const std::string& board : boards_) {
      if (interrupted) {
        print_warning(board + " was not run");
        continue;
      }
      // Boards that run the same image have the same hostname.
      if (boards_.size() > 1) label_.mutable_label()->set_name(board);
      try {
        interrupted = run_on(board, start).interrupted();
      } catch (const Error& error) {
        failures.emplace_back(error.what());
      }
    }
    if (output_.bytes() > 0 && !present()) {
      failures.emplace_back("a probe failed its checks or could not run, so it has no score");
    }
    for (const std::string& failure : failures) print_error(failure);
    return failures.empty() ? 0 : 1;
  }

 private:
  wire::StartBench request() const {
    wire::StartBench start;
    start.set_quick(quick_);
    for (const std::string& list : probes_) {
      for (const std::string_view probe : split(list, ",")) start.add_probes(std::string(probe));
    }
    for (size_t i = 0; i < settings_.size(); ++i) {
      if (!settings_[i].empty()) add_setting(start, setting_flags()[i], settings_[i]);
    }
    return start;
  }

  wire::BenchEnd run_on(const std::string& board, const wire::StartBench& start) {
    AgentLink link = board_options_.open(board);
    const auto keep = [&](const wire::BenchRecord& record) {
      output_.append(bench_frame(record.SerializeAsString()));
      if (record.has_header()) {
        output_.append(bench_frame(label_.SerializeAsString()));
        print_note(fmt::format("Running {} on {}; Ctrl-C keeps what has finished",
                               fmt::join(record.header().probes(), ", "), link.board()));
      }
      all_ran_ &= record.result().error().empty();
    };
    const auto show_progress = [](const wire::BenchProgress& progress) {
      print_step(fmt::format("{} of {}: {}", std::min(progress.steps_done() + 1, progress.steps()),
                             progress.steps(), progress.step()));
    };
    return run_bench(link, start, {keep, show_progress});
  }

  // Returns whether every probe gave a score.
  bool present() const {
    const std::vector<BoardScores> boards = read_score_inputs({output_.path()}, std::nullopt);
    write_file(output_.page_path(),
               [&](std::ostream& out) { write_score_report(out, boards, ScoreFormat::kHtml); });
    print_note("Results: " + output_.path());
    print_note("Report: " + output_.page_path());
    write_score_report(std::cout, boards, json_ ? ScoreFormat::kJson : ScoreFormat::kTable);
    std::cout.flush();
    if (json_) print_score_warnings(boards);
    return all_ran_ && std::ranges::all_of(boards, [](const BoardScores& board) {
             return std::ranges::all_of(board.scores, &Score::valid);
           });
  }

  std::vector<std::string> boards_;
  std::vector<std::string> probes_;
  std::vector<std::string> settings_{setting_flags().size()};
  std::string mhz_;
  std::string name_;
  bool quick_ = false;
  bool json_ = false;
  KeptOutput output_{".bench"};
  BoardOptions board_options_;
  wire::BenchRecord label_;
  bool all_ran_ = true;
};

}  // namespace

std::unique_ptr<Command> make_bench_command() {
  return std::make_unique<BenchCommand>();
}

}  // namespace flame
