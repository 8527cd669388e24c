#include <iostream>

#include "host/cli/commands.h"
#include "host/cli/console.h"
#include "host/cli/kept_output.h"
#include "host/cli/mhz_option.h"
#include "host/cli/score_warnings.h"
#include "host/score_inputs/score_inputs.h"
#include "host/score_views/score_report.h"
#include "host/support/output_file.h"
#include "proto/error.h"

namespace flame {
namespace {

ScoreFormat format_for(const std::string& output) {
  const std::string extension = lower_case_extension(output);
  if (extension == ".html" || extension == ".htm") return ScoreFormat::kHtml;
  if (extension == ".md") return ScoreFormat::kMarkdown;
  if (extension == ".csv") return ScoreFormat::kCsv;
  if (extension == ".json") return ScoreFormat::kJson;
  return ScoreFormat::kTable;
}

class CompareCommand : public Command {
 public:
  Help help() const override {
    return {"compare", "Compare boards per MHz, from .bench files and benchmark logs",
            "  flamehost compare c910.bench a53.bench -o boards.html\n"
            "  flamehost compare dhrystone.txt coremark.txt --mhz 1200"};
  }

  void declare(Arguments& arguments) override {
    arguments.positional("FILE", inputs_,
                         ".bench files, saved output of benchmarks, folders of it, or -");
    arguments.option("--mhz", "N", mhz_, "The clock of the logs; with none, of the .bench files");
    arguments.option("-o,--output", "OUT", output_, ".html, .md, .csv or .json, else a table");
    arguments.flag("--json", json_, "Print JSON");
  }

  int run() override {
    const std::optional<double> mhz = parse_mhz(mhz_);
    if (output_ == "-") output_.clear();
    if (!output_.empty()) check_is_not_data(output_, inputs_);

    const std::vector<BoardScores> boards = read_score_inputs(inputs_, mhz);
    if (!output_.empty()) {
      write_file(output_,
                 [&](std::ostream& out) { write_score_report(out, boards, format_for(output_)); });
      print_note("Report: " + output_);
    }
    if (json_ || output_.empty()) {
      write_score_report(std::cout, boards, json_ ? ScoreFormat::kJson : ScoreFormat::kTable);
    }
    if (json_ || !output_.empty()) print_score_warnings(boards);
    return 0;
  }

 private:
  std::vector<std::string> inputs_;
  std::string mhz_;
  std::string output_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_compare_command() {
  return std::make_unique<CompareCommand>();
}

}  // namespace flame
