#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <iostream>

#include "common/base/error.h"
#include "common/base/strings.h"
#include "host/cli/commands.h"
#include "host/cli/console.h"
#include "host/cli/raw_output_file.h"
#include "host/cli/score_options.h"
#include "host/scores/import/score_inputs.h"
#include "host/scores/views/regressions.h"
#include "host/scores/views/score_report.h"
#include "host/support/output_file.h"
#include "host/support/text.h"

namespace flame::host::cli {
namespace {

scores::views::ScoreFormat format_for(const std::string& output) {
  const std::string extension = support::lower_case_extension(output);
  if (extension == ".html" || extension == ".htm") return scores::views::ScoreFormat::kHtml;
  if (extension == ".md") return scores::views::ScoreFormat::kMarkdown;
  if (extension == ".csv") return scores::views::ScoreFormat::kCsv;
  if (extension == ".json") return scores::views::ScoreFormat::kJson;
  return scores::views::ScoreFormat::kFullTable;
}

std::optional<double> parse_percent(const std::string& text) {
  if (text.empty()) return std::nullopt;
  double percent = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), percent);
  const std::string_view rest(end);
  if (error != std::errc() || !(rest.empty() || rest == "%") || !std::isfinite(percent) ||
      percent < 0) {
    throw base::UsageError("--fail-above takes a percentage from 0 up, such as 5, not '" + text +
                           "'");
  }
  return percent;
}

// Empty unless it has the form NAME=N,NAME=N.
std::map<std::string, double> parse_mhz_by_name(const std::string& text) {
  std::map<std::string, double> clocks;
  if (text.find('=') == support::kAbsent) return clocks;
  for (const std::string_view part : base::split(text, ",")) {
    const size_t sign = part.rfind('=');
    const std::optional<double> mhz =
        parse_mhz(sign == support::kAbsent ? "" : std::string(part.substr(sign + 1)));
    if (!mhz || !clocks.emplace(base::trimmed(part.substr(0, sign)), *mhz).second) {
      throw base::UsageError(
          "--mhz takes one clock, or one for each name, as in --mhz pi4=1500,rock5=2260, not '" +
          text + "'");
    }
  }
  return clocks;
}

int check_regressions(const std::vector<scores::BoardScores>& boards,
                      const scores::views::RegressionLimit& limit) {
  flush_standard_output();
  const scores::views::Regressions found = scores::views::find_regressions(boards, limit);
  for (const std::string& warning : found.warnings) print_warning(warning);
  if (found.failures.empty()) {
    print_note(fmt::format("No figure is worse by more than {}% and its spread ({} compared)",
                           limit.percent, found.compared));
    return 0;
  }
  print_error(
      fmt::format("{} figure{} worse by more than {}%, invalid or missing:", found.failures.size(),
                  found.failures.size() == 1 ? " is" : "s are", limit.percent));
  for (const std::string& failure : found.failures) print_note("  " + failure);
  return kLimitPassed;
}

class CompareCommand : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.positional("FILE", inputs_,
                         ".bench files, benchmark logs, directories of logs, or -");
    arguments.option(
        "--mhz", "N", mhz_,
        "The clock of the inputs that know least of their own, or NAME=N,NAME=N for each");
    arguments.option("-o,--output", "OUT", output_,
                     "Write .html, .md, .csv or .json; any other name gets a table");
    arguments.flag("--json", json_, "Print JSON");
    arguments.flag("--details", details_, kDetailsHelp);
    arguments.option("--fail-above", "PERCENT", fail_above_,
                     "Exit with 3 if a later file is worse than the first by more than this");
    arguments.flag("--per-mhz", per_mhz_, "Make --fail-above compare core-bound scores per MHz");
  }

  int run() override {
    const std::map<std::string, double> mhz_by_name = parse_mhz_by_name(mhz_);
    const std::optional<double> mhz = mhz_by_name.empty() ? parse_mhz(mhz_) : std::nullopt;
    const std::optional<double> limit = parse_percent(fail_above_);
    if (per_mhz_ && !limit) throw base::UsageError("--per-mhz needs --fail-above");
    if (output_ == "-") output_.clear();
    if (!output_.empty()) check_is_not_data(output_, inputs_);

    const std::vector<scores::BoardScores> boards =
        scores::importer::read_score_inputs(inputs_, mhz, mhz_by_name);
    if (!output_.empty()) {
      support::write_file(output_, [&](std::ostream& out) {
        scores::views::write_score_report(out, boards, format_for(output_));
      });
      print_note("Report: " + output_);
    }
    if (json_ || output_.empty()) {
      scores::views::write_score_report(std::cout, boards, terminal_format(json_, details_));
    }
    if (json_ || !output_.empty()) print_score_warnings(boards);
    return limit ? check_regressions(boards, {*limit, per_mhz_}) : 0;
  }

 private:
  std::vector<std::string> inputs_;
  std::string mhz_;
  std::string output_;
  std::string fail_above_;
  bool per_mhz_ = false;
  bool details_ = false;
  bool json_ = false;
};

}  // namespace

const CommandInfo kCompareCommand = {make_command<CompareCommand>, "compare",
                                     "Compare boards per MHz, from .bench files and benchmark logs",
                                     "  flamehost compare c910.bench a53.bench -o boards.html\n"
                                     "  flamehost compare dhrystone.txt coremark.txt --mhz 1200\n"
                                     "  flamehost compare before.bench after.bench --fail-above 5"};

}  // namespace flame::host::cli
