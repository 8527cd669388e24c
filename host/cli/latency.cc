#include <iostream>

#include "host/cli/analysis.h"
#include "host/cli/commands.h"
#include "host/profiling/latency_report/writers.h"
#include "host/support/input_file.h"

namespace flame::host::cli {
namespace {

class LatencyCommand : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.positional("INPUT", input_,
                         "A recording made with --off-cpu, or one with spans; - is standard input");
    arguments.option("--limit", "ROWS", max_rows_,
                     "List this many rows in each table (default: 10 causes and 30 stacks)");
    arguments.flag("--json", json_, "Print JSON");
    analysis_.declare_warnings(arguments);
    analysis_.declare(arguments);
  }

  int run() override {
    const model::Profile profile = analysis_.load(input_);
    latency_report::check_has_latency(profile, support::input_name(input_));
    analysis_.print_warnings(profile, with_waits(profile, {&profile.measures.front()}),
                             /*with_filters=*/json_);
    (json_ ? latency_report::write_latency_json : latency_report::write_latency_text)(
        std::cout, profile, max_rows_);
    return 0;
  }

 private:
  std::string input_;
  size_t max_rows_ = 0;
  bool json_ = false;
  Analysis analysis_;
};

}  // namespace

const CommandInfo kLatencyCommand = {
    make_command<LatencyCommand>, "latency",
    "Say why threads were late: their waits, spans and causes",
    "  flamehost connect board:7000 --name control --off-cpu -d 10s -s build/ -o run.flame\n"
    "  flamehost latency run.flame\n"
    "  flamehost latency run.flame --thread loop --time 4.2,4.3"};

}  // namespace flame::host::cli
