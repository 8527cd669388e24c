#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <filesystem>
#include <iostream>

#include "common/base/error.h"
#include "host/cli/analysis.h"
#include "host/cli/commands.h"
#include "host/cli/console.h"
#include "host/cli/raw_output_file.h"
#include "host/cli/source_options.h"
#include "host/profiling/diff/agent_samples.h"
#include "host/profiling/diff/gates.h"
#include "host/profiling/diff/repeats.h"
#include "host/profiling/diff/slow_spans.h"
#include "host/profiling/diff/wording.h"
#include "host/profiling/diff/writers.h"
#include "host/support/input_file.h"
#include "host/support/output_file.h"
#include "host/support/text.h"

namespace flame::host::cli {
namespace {

constexpr size_t kTerminalRows = 30;

// Nothing for a flag that was not given.
template <typename Number>
std::optional<Number> parse_amount(const std::string& text, std::string_view usage) {
  if (text.empty()) return std::nullopt;
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || *end != '\0' || !std::isfinite(number) || text.starts_with('-')) {
    throw base::UsageError(fmt::format("{}, not '{}'", usage, text));
  }
  return number;
}

struct GrowthLimit {
  double amount = 0;
  bool is_bytes = false;
};

std::optional<GrowthLimit> parse_growth_limit(const std::string& text) {
  const std::optional<double> bytes =
      support::parse_scaled(text, {{"B", 1}, {"KiB", 1 << 10}, {"MiB", 1 << 20}, {"GiB", 1 << 30}});
  if (bytes && std::isfinite(*bytes) && *bytes >= 0) return GrowthLimit{*bytes, true};
  const auto points = parse_amount<double>(
      text,
      "--fail-above takes percentage points from 0 up, such as 2.5, or for heap and leaks a size, "
      "such as 64KiB");
  return points ? std::optional(GrowthLimit{*points}) : std::nullopt;
}

// In the scales that it limits.
double resolve_limit(const diff::Diff& diff, const GrowthLimit& limit) {
  if (limit.is_bytes && !diff.shown.is_live_heap) {
    throw base::UsageError(
        "--fail-above takes a size only with --view heap or --view leaks; give percentage points");
  }
  if (limit.is_bytes || !diff.shown.is_live_heap) return limit.amount;
  return limit.amount / 100 * static_cast<double>(diff.shown.sides[diff::kBefore].whole);
}

std::optional<double> parse_slowdown_limit(std::string text) {
  if (text.size() > 1 && text.ends_with('%')) text.pop_back();
  return parse_amount<double>(text, "--fail-slower takes a percentage from 0 up, such as 5");
}

// Returns the exit status. A limit that was passed outweighs one that could not be checked.
int report_gates(const std::vector<diff::GateResult>& results) {
  int status = 0;
  for (const auto& [outcome, message, details] : results) {
    if (outcome == diff::GateResult::kPassed) {
      if (!message.empty()) print_warning(message);
      continue;
    }
    print_error(message);
    for (const std::string& detail : details) print_note("  " + detail);
    status = std::max(status, outcome == diff::GateResult::kFailed ? kLimitPassed : 1);
  }
  return status;
}

// Runs that are the same would pass for a program that never varies.
void check_distinct(const std::vector<std::string>& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (std::error_code ignored; std::filesystem::equivalent(inputs[i], inputs[j], ignored))
        throw base::UsageError(inputs[i] + " is given twice for one side; give each run once");
    }
  }
}

class DiffCommand : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.optional_positional("BEFORE", first_, kInputHelp);
    arguments.optional_positional(
        "AFTER", rest_,
        "The one profile to compare with BEFORE. Without it, the spans of "
        "--span and --slower-than are compared with the rest");
    arguments.list_option(
        "--before", "INPUT", inputs_[diff::kBefore],
        "Several runs in place of BEFORE, so that their variation counts as noise");
    arguments.list_option("--after", "INPUT", inputs_[diff::kAfter], "Likewise in place of AFTER");
    arguments.option("-o,--output", "OUT", output_,
                     "Write .html, .svg, .csv or .json; any other name gets a table");
    arguments.flag("--json", json_, "Print JSON");
    arguments.option("--by", "WHAT", by_, "List changes by function (default) or by stack");
    arguments.option("--limit", "ROWS", limit_,
                     "List this many changes; 0 for all (default: 30 in a printed table)");
    arguments.flag("--absolute", absolute_, "Compare time, or raw weights, instead of shares");
    arguments.option("--fail-above", "POINTS", fail_above_,
                     "Exit with 3 if a function's inclusive share grew by more than this, and "
                     "beyond noise; for heap and "
                     "leaks, a size or a percentage of the bytes before");
    arguments.option("--fail-slower", "PERCENT", fail_slower_,
                     "Exit with 3 if the total cost grew by more than this, and beyond noise");
    arguments.option("--title", "TEXT", title_, "The graph's heading");
    analysis_.declare_warnings(arguments);
    source_.declare(arguments);
    analysis_.declare(arguments);
  }

  int run() override {
    const std::optional<GrowthLimit> growth_limit = parse_growth_limit(fail_above_);
    const std::optional<double> slowdown_limit = parse_slowdown_limit(fail_slower_);
    const auto limit = parse_amount<size_t>(limit_, "--limit takes a number of rows");
    take_positionals();
    check_usage();

    const diff::Both<diff::Side> sides = inputs_[diff::kAfter].empty() ? load_spans() : load();
    const diff::Diff diff = diff::compare_profiles(
        {input_of(sides[diff::kBefore]), input_of(sides[diff::kAfter])}, absolute_);
    const double most_growth = growth_limit ? resolve_limit(diff, *growth_limit) : 0;

    const bool by_stack = by_ == "stack";
    const diff::DiffTable table{by_stack, limit.value_or(0)};
    if (is_page()) {
      source_.write_page(output_, diff, title_of(diff));
    } else if (!output_.empty()) {
      support::write_file(output_, [&](std::ostream& out) { write(out, diff, table); });
    }
    if (json_) {
      diff::write_diff_json(std::cout, diff, table);
    } else if (output_.empty()) {
      diff::write_diff_table(std::cout, diff, {by_stack, limit.value_or(kTerminalRows)});
    } else if (std::error_code ignored; std::filesystem::is_regular_file(
                   std::filesystem::symlink_status(output_, ignored))) {
      // A link or a device may be standard output itself.
      diff::write_verdict(std::cout, diff);
    }
    flush_standard_output();
    print_caveats(diff);
    if (is_picture() && !json_ && (by_stack || limit)) {
      print_warning("--by and --limit apply only to a table, not to " + output_);
    }
    if (!output_.empty()) print_note("Diff: " + output_ + format_note());
    std::vector<diff::GateResult> gates;
    if (growth_limit) gates.push_back(diff::check_growth(diff, most_growth));
    if (slowdown_limit) gates.push_back(diff::check_total_cost(diff, *slowdown_limit));
    return report_gates(gates);
  }

 private:
  void take_positionals() {
    if (first_.empty() && !inputs_[diff::kBefore].empty()) return;
    if (first_.empty() || rest_.size() > 1 || !inputs_[diff::kBefore].empty() ||
        (!rest_.empty() && !inputs_[diff::kAfter].empty())) {
      throw base::UsageError(
          "give two inputs, BEFORE and AFTER, or several runs as --before INPUT... --after "
          "INPUT...");
    }
    inputs_[diff::kBefore] = {first_};
    if (!rest_.empty()) inputs_[diff::kAfter] = rest_;
  }

  void check_usage() {
    std::vector<std::string> all = inputs_[diff::kBefore];
    all.insert(all.end(), inputs_[diff::kAfter].begin(), inputs_[diff::kAfter].end());
    if (inputs_[diff::kAfter].empty()) {
      if (analysis_.filters().slower_than.empty() || all.size() > 1) {
        throw base::UsageError(
            "AFTER is required, unless --span NAME --slower-than TIME compare one recording's slow "
            "spans with the rest");
      }
      if (!fail_slower_.empty())
        throw base::UsageError("--fail-slower needs AFTER, since slow spans always cost more");
    }
    if (std::ranges::count(all, "-") > 1)
      throw base::UsageError("only one of the inputs can be standard input");
    for (const std::vector<std::string>& side : inputs_) check_distinct(side);
    if (!by_.empty() && by_ != "function" && by_ != "stack") {
      throw base::UsageError("--by takes function or stack, not '" + by_ + "'");
    }
    if (output_ == "-") output_.clear();
    if (!output_.empty()) check_is_not_data(output_, all);
    if (source_.embeds() && !is_page())
      throw base::UsageError("only a page can hold source code; add -o OUT.html");
    source_.check();
  }

  void print_caveats(const diff::Diff& diff) const {
    const views::BriefCaveats caveats = analysis_.wants_all_warnings()
                                            ? views::BriefCaveats{diff::diff_caveats(diff)}
                                            : diff::brief_diff_caveats(diff);
    for (const std::string& text : caveats.shown) print_warning(text);
    if (!caveats.others.empty()) print_note("--all-warnings lists " + caveats.others_count);
  }

  bool is_page() const {
    const std::string extension = support::lower_case_extension(output_);
    return extension == ".html" || extension == ".htm";
  }

  bool is_picture() const { return is_page() || support::lower_case_extension(output_) == ".svg"; }

  // Someone who asked for d.png or d.xlsx should not find out by opening it.
  std::string format_note() const {
    const std::string extension = support::lower_case_extension(output_);
    const bool expected = is_picture() || extension.empty() || extension == ".txt" ||
                          extension == ".csv" || extension == ".json";
    return expected ? "" : " (a text table; the other formats are .html, .svg, .csv and .json)";
  }

  diff::Both<diff::Side> load() const {
    diff::Both<std::vector<diff::Repeat>> sides;
    for (const size_t side : {diff::kBefore, diff::kAfter}) {
      for (const std::string& input : inputs_[side]) {
        sides[side].push_back(
            {support::valid_utf8(support::input_name(input)), analysis_.load(input)});
        diff::leave_out_agent(sides[side].back().profile);
      }
    }
    diff::give_folded_one_unit(sides);
    return {side_of(std::move(sides[diff::kBefore])), side_of(std::move(sides[diff::kAfter]))};
  }

  static diff::Side side_of(std::vector<diff::Repeat> repeats) {
    if (repeats.size() == 1) return {repeats[0].name, std::move(repeats[0].profile)};
    diff::Side side{fmt::format("{} and {} more", repeats[0].name, repeats.size() - 1),
                    diff::sum_of_repeats(repeats)};
    side.repeats = std::move(repeats);
    return side;
  }

  // A span may be slow because it waited, so wall is the view that misses nothing.
  diff::Both<diff::Side> load_spans() {
    const model::Filter checks_the_flags(analysis_.filters());
    model::Profile profile = analysis_.load_unfiltered(inputs_[diff::kBefore][0]);
    if (std::ranges::count(profile.measures, model::MeasureKind::kWall, &model::Measure::kind)) {
      analysis_.prefer_view(model::MeasureKind::kWall);
    }
    return diff::split_by_spans(std::move(profile), analysis_.filters(),
                                support::input_name(inputs_[diff::kBefore][0]));
  }

  diff::DiffInput input_of(const diff::Side& side) const {
    return {side.name,  &side.profile, &analysis_.view(side.profile),
            side.spans, side.repeats,  &analysis_.filters()};
  }

  std::string title_of(const diff::Diff& diff) const {
    return title_.empty() ? diff::diff_title(diff) : support::valid_utf8(title_);
  }

  void write(std::ostream& out, const diff::Diff& diff, const diff::DiffTable& table) const {
    const std::string extension = support::lower_case_extension(output_);
    if (extension == ".svg") return diff::write_diff_svg(out, diff, title_of(diff));
    if (extension == ".csv") return diff::write_diff_csv(out, diff, table);
    if (extension == ".json") return diff::write_diff_json(out, diff, table);
    diff::write_diff_table(out, diff, table);
  }

  std::string first_;
  std::vector<std::string> rest_;
  diff::Both<std::vector<std::string>> inputs_;
  std::string output_;
  std::string by_;
  std::string title_;
  std::string limit_;
  std::string fail_above_;
  std::string fail_slower_;
  bool json_ = false;
  bool absolute_ = false;
  PageSourceOptions source_;
  Analysis analysis_;
};

}  // namespace

const CommandInfo kDiffCommand = {
    make_command<DiffCommand>, "diff", "Compare two profiles, and show what changed",
    "  flamehost diff old.flame new.flame -s builds/ -o diff.html\n"
    "  flamehost diff old.folded new.flame -s build/ --fail-above 2\n"
    "  flamehost diff --before old-*.flame --after new-*.flame --fail-slower 5\n"
    "  flamehost diff old.flame new.flame --view leaks --fail-above 64KiB\n"
    "  flamehost diff run.flame --span frame --slower-than 20ms"};

}  // namespace flame::host::cli
