#include "host/views/report.h"

#include <iostream>

#include "host/cli/analysis.h"
#include "host/cli/commands.h"

namespace flame {
namespace {

class ReportCommand : public Command {
 public:
  Help help() const override {
    return {"report", "List a recording's functions, hottest first",
            "  flamehost report run.flame -s build/\n"
            "  flamehost report run.flame -s build/ --thread uplink --time 2s,5s\n"
            "  flamehost report run.flame -s build/ --modules"};
  }

  void declare(Arguments& arguments) override {
    arguments.positional("INPUT", input_, kInputHelp);
    arguments.option("--limit", "ROWS", options_.max_rows, "List only this many functions");
    arguments.flag("--modules", options_.modules, "List each binary and the state of its symbols");
    arguments.flag("--json", json_, "Print JSON");
    analysis_.declare(arguments);
  }

  int run() override {
    const Profile profile = analysis_.load(input_);
    const Measure& measure = analysis_.view(profile);
    // First, since a reader such as head may not wait for the end.
    print_warnings(profile, /*with_filters=*/json_);
    if (json_) {
      write_report_json(std::cout, profile, measure);
    } else {
      write_report_table(std::cout, profile, measure, options_);
    }
    return 0;
  }

 private:
  std::string input_;
  ReportOptions options_;
  bool json_ = false;
  Analysis analysis_;
};

}  // namespace

std::unique_ptr<Command> make_report_command() {
  return std::make_unique<ReportCommand>();
}

}  // namespace flame
