#include "host/profiling/views/report.h"

#include <iostream>

#include "common/base/error.h"
#include "host/cli/analysis.h"
#include "host/cli/commands.h"

namespace flame::host::cli {
namespace {

class ReportCommand : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.positional("INPUT", input_, kInputHelp);
    arguments.option("--limit", "ROWS", options_.max_rows, "List only this many functions");
    arguments.flag("--own", options_.own, kOwnHelp);
    arguments.flag("--children", options_.by_total, kChildrenHelp);
    arguments.flag("--callers", options_.callers, "Add the call graph, in gprof's layout");
    arguments.option("--function", "NAME", options_.function,
                     "Show only this function's callers and callees");
    arguments.option("--sort", "KEY,...", sort_,
                     "Group by comm, pid (process), tid (thread), dso (module), symbol (function) "
                     "or srcline (line)");
    arguments.flag("--modules", options_.modules, "List each binary and the state of its symbols");
    arguments.flag("--json", json_, "Print JSON");
    analysis_.declare_warnings(arguments);
    analysis_.declare(arguments);
  }

  int run() override {
    options_.groups = views::parse_group_keys(sort_);
    options_.callers |= !options_.function.empty();
    if (!json_) refuse_rival_tables();
    const model::Profile profile = analysis_.load(input_);
    const model::Measure& measure = analysis_.view(profile);
    // First, since a reader such as head may not wait for the end.
    analysis_.print_warnings(profile, {&measure}, /*with_filters=*/json_);
    if (json_) {
      views::write_report_json(std::cout, profile, measure, options_);
    } else {
      views::write_report_table(std::cout, profile, measure, options_);
    }
    return 0;
  }

 private:
  void refuse_rival_tables() const {
    if (options_.modules && (options_.callers || !sort_.empty())) {
      throw base::UsageError(
          "--modules lists only binaries; leave out --callers, --function and --sort");
    }
    if (options_.own && (options_.modules || options_.callers || !sort_.empty())) {
      throw base::UsageError(
          "--own is a table of its own; leave out --modules, --callers, --function and --sort");
    }
    if (!options_.function.empty() && !sort_.empty()) {
      throw base::UsageError(
          "--function prints no table for --sort to group; to group that function's "
          "samples, use --focus");
    }
  }

  std::string input_;
  std::vector<std::string> sort_;
  views::ReportOptions options_{.overview = true};
  bool json_ = false;
  Analysis analysis_;
};

}  // namespace

const CommandInfo kReportCommand = {
    make_command<ReportCommand>, "report", "List a recording's functions, hottest first",
    "  flamehost report run.flame -s build/\n"
    "  flamehost report run.flame -s build/ --own --children\n"
    "  flamehost report run.flame -s build/ --thread uplink --time 2s,5s\n"
    "  flamehost report run.flame -s build/ --callers\n"
    "  flamehost report run.flame -s build/ --function malloc\n"
    "  flamehost report run.flame -s build/ --sort process,module\n"
    "  flamehost report run.flame -s build/ --modules"};

}  // namespace flame::host::cli
