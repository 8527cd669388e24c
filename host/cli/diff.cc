#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <iostream>

#include "common/base/error.h"
#include "host/cli/analysis.h"
#include "host/cli/commands.h"
#include "host/cli/console.h"
#include "host/cli/raw_output_file.h"
#include "host/profiling/diff/slow_spans.h"
#include "host/profiling/diff/wording.h"
#include "host/profiling/diff/writers.h"
#include "host/support/input_file.h"
#include "host/support/output_file.h"
#include "host/support/text.h"

namespace flame::host::cli {
namespace {

constexpr size_t kTerminalRows = 30;
constexpr size_t kMaxNamedFailures = 20;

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

int check_growth(const diff::Diff& diff, double limit) {
  const std::vector<diff::DiffRow> rows = diff::grown_above(diff, limit);
  if (rows.empty()) return 0;
  const diff::Scales& scales = diff::limited_scales(diff);
  const std::string functions =
      fmt::format("{} function{}", rows.size(), rows.size() == 1 ? "" : "s");
  print_error(scales.is_live_heap
                  ? fmt::format("the live bytes of {} grew by more than {}:", functions,
                                support::size_text(limit))
                  : fmt::format("the share of {} grew by more than {} points:", functions, limit));
  for (size_t i = 0; i < std::min(rows.size(), kMaxNamedFailures); ++i) {
    const diff::Change total = diff::total_change(scales, rows[i]);
    print_note(
        fmt::format("  {}: {} to {} ({}){}", rows[i].function.name,
                    diff::value_text(scales, total.before), diff::value_text(scales, total.after),
                    diff::change_text(scales, {.change = total.change, .status = total.status}),
                    diff::is_noise(total) ? ", which may be noise; record for longer" : ""));
  }
  if (rows.size() > kMaxNamedFailures) {
    print_note(fmt::format("  and {} more", rows.size() - kMaxNamedFailures));
  }
  return kLimitPassed;
}

class DiffCommand : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.positional("BEFORE", inputs_[diff::kBefore], kInputHelp);
    arguments.optional_positional("AFTER", inputs_[diff::kAfter],
                                  "The profile to compare with BEFORE. Without it, the spans of "
                                  "--span and --slower-than are compared with the rest");
    arguments.option("-o,--output", "OUT", output_,
                     "Write .html, .svg, .csv or .json; any other name gets a table");
    arguments.flag("--json", json_, "Print JSON");
    arguments.option("--by", "WHAT", by_, "List changes by function (default) or by stack");
    arguments.option("--limit", "ROWS", limit_,
                     "List this many changes; 0 for all (default: 30 in a printed table)");
    arguments.flag("--absolute", absolute_, "Compare time, or raw weights, instead of shares");
    arguments.option(
        "--fail-above", "POINTS", fail_above_,
        "Exit with 3 if a function's inclusive share grew by more than this; for heap and "
        "leaks, a size or a percentage of the bytes before");
    arguments.option("--title", "TEXT", title_, "The graph's heading");
    analysis_.declare(arguments);
  }

  int run() override {
    const std::optional<GrowthLimit> growth_limit = parse_growth_limit(fail_above_);
    const auto limit = parse_amount<size_t>(limit_, "--limit takes a number of rows");
    check_usage();

    const diff::Both<diff::Side> sides =
        inputs_[diff::kAfter].empty()
            ? load_spans()
            : diff::Both<diff::Side>{load(inputs_[diff::kBefore]), load(inputs_[diff::kAfter])};
    const diff::Diff diff = diff::compare_profiles(
        {input_of(sides[diff::kBefore]), input_of(sides[diff::kAfter])}, absolute_);
    const double most_growth = growth_limit ? resolve_limit(diff, *growth_limit) : 0;

    const bool by_stack = by_ == "stack";
    const diff::DiffTable table{by_stack, limit.value_or(0)};
    if (!output_.empty())
      support::write_file(output_, [&](std::ostream& out) { write(out, diff, table); });
    if (json_) {
      diff::write_diff_json(std::cout, diff, table);
    } else if (output_.empty()) {
      diff::write_diff_table(std::cout, diff, {by_stack, limit.value_or(kTerminalRows)});
    }
    flush_standard_output();
    for (const std::string& text : diff::diff_caveats(diff)) print_warning(text);
    if (is_picture() && !json_ && (by_stack || limit)) {
      print_warning("--by and --limit apply only to a table, not to " + output_);
    }
    if (!output_.empty()) print_note("Diff: " + output_ + format_note());
    return growth_limit ? check_growth(diff, most_growth) : 0;
  }

 private:
  void check_usage() {
    if (inputs_[diff::kAfter].empty() && analysis_.filters().slower_than.empty()) {
      throw base::UsageError(
          "AFTER is required, unless --span NAME --slower-than TIME compare one recording's slow "
          "spans with the rest");
    }
    if (inputs_[diff::kBefore] == "-" && inputs_[diff::kAfter] == "-") {
      throw base::UsageError("only one of BEFORE and AFTER can be standard input");
    }
    if (!by_.empty() && by_ != "function" && by_ != "stack") {
      throw base::UsageError("--by takes function or stack, not '" + by_ + "'");
    }
    if (output_ == "-") output_.clear();
    if (!output_.empty())
      check_is_not_data(output_, {inputs_[diff::kBefore], inputs_[diff::kAfter]});
  }

  bool is_picture() const {
    const std::string extension = support::lower_case_extension(output_);
    return extension == ".html" || extension == ".htm" || extension == ".svg";
  }

  // Someone who asked for d.png or d.xlsx should not find out by opening it.
  std::string format_note() const {
    const std::string extension = support::lower_case_extension(output_);
    const bool expected = is_picture() || extension.empty() || extension == ".txt" ||
                          extension == ".csv" || extension == ".json";
    return expected ? "" : " (a text table; the other formats are .html, .svg, .csv and .json)";
  }

  diff::Side load(const std::string& input) const {
    return {support::valid_utf8(support::input_name(input)), analysis_.load(input)};
  }

  // A span may be slow because it waited, so wall is the view that misses nothing.
  diff::Both<diff::Side> load_spans() {
    const model::Filter checks_the_flags(analysis_.filters());
    model::Profile profile = analysis_.load_unfiltered(inputs_[diff::kBefore]);
    if (std::ranges::count(profile.measures, model::MeasureKind::kWall, &model::Measure::kind)) {
      analysis_.prefer_view(model::MeasureKind::kWall);
    }
    return diff::split_by_spans(std::move(profile), analysis_.filters(),
                                support::input_name(inputs_[diff::kBefore]));
  }

  diff::DiffInput input_of(const diff::Side& side) const {
    return {side.name, &side.profile, &analysis_.view(side.profile), side.spans};
  }

  void write(std::ostream& out, const diff::Diff& diff, const diff::DiffTable& table) const {
    const std::string extension = support::lower_case_extension(output_);
    const std::string title = title_.empty() ? diff::diff_title(diff) : support::valid_utf8(title_);
    if (extension == ".html" || extension == ".htm") return diff::write_diff_html(out, diff, title);
    if (extension == ".svg") return diff::write_diff_svg(out, diff, title);
    if (extension == ".csv") return diff::write_diff_csv(out, diff, table);
    if (extension == ".json") return diff::write_diff_json(out, diff, table);
    diff::write_diff_table(out, diff, table);
  }

  diff::Both<std::string> inputs_;
  std::string output_;
  std::string by_;
  std::string title_;
  std::string limit_;
  std::string fail_above_;
  bool json_ = false;
  bool absolute_ = false;
  Analysis analysis_;
};

}  // namespace

const CommandInfo kDiffCommand = {
    make_command<DiffCommand>, "diff", "Compare two profiles, and show what changed",
    "  flamehost diff old.flame new.flame -s builds/ -o diff.html\n"
    "  flamehost diff old.folded new.flame -s build/ --fail-above 2\n"
    "  flamehost diff old.flame new.flame --view leaks --fail-above 64KiB\n"
    "  flamehost diff run.flame --span frame --slower-than 20ms"};

}  // namespace flame::host::cli
