#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/profiling/diff/findings.h"
#include "host/profiling/diff/repeats.h"
#include "host/profiling/diff/wording.h"
#include "host/render/labels.h"
#include "host/support/widths.h"

namespace flame::host::diff {
namespace {

// A smaller change between two single runs is too common to lead the verdict.
constexpr double kLeadingPercent = 5;

std::string name_in_verdict(const Diff& diff, views::FunctionId id) {
  const DiffFunction& function = diff.functions[id];
  return (function.kind == model::FunctionKind::kThread ? "thread " : "") + short_name(function);
}

std::string unit_after(const Scales& scales) {
  return scales.absolute ? " " + scales.unit.name() : "";
}

std::string finding_line(const Diff& diff, const Finding& finding) {
  const Scales& scales = diff.shown;
  const Change& change = finding.change;
  std::string line = fmt::format(
      "{} beyond noise: {}{}, from {} to {}{} ({})", change.change > 0 ? "Grew" : "Shrank",
      name_in_verdict(diff, finding.function), finding.is_self ? " itself" : "",
      value_text(scales, change.before), value_text(scales, change.after), unit_after(scales),
      change_text(scales, change));
  if (finding.is_of_rest) line += " once the clearer changes are set aside";
  if (finding.has_kept_its_cost) {
    return line + (change.change > 0 ? ", but only because other code costs less."
                                     : ", but only because other code costs more.");
  }
  if (finding.caller != 0) line += ", mostly under " + name_in_verdict(diff, finding.caller);
  if (finding.leaf != 0) line += ", mostly in " + name_in_verdict(diff, finding.leaf);
  return line + ".";
}

std::string others_line(const Diff& diff) {
  const Verdict& verdict = diff.verdict;
  const std::string others = fmt::format("{} other function{}", support::grouped(verdict.others),
                                         verdict.others == 1 ? "" : "s");
  if (verdict.findings.size() == kMaxFindings) return others + " changed beyond noise too.";
  return fmt::format("That also explains the change in {}.", others);
}

// Rounded up, since it is a promise.
std::string least_text(const Scales& scales, double value) {
  const int decimals = scales.absolute ? decimals_of(scales) : 1;
  const double step = std::pow(10, -decimals);
  return support::grouped(std::max(std::ceil(value / step), 1.) * step, decimals);
}

std::string sensitivity_line(const Diff& diff) {
  const Scales& scales = diff.shown;
  std::vector<std::string> changes;
  if (const std::optional<double>& any = diff.verdict.shown_in_any) {
    changes.push_back(fmt::format("a change of {}{} in any function", least_text(scales, *any),
                                  scales.absolute ? unit_after(scales) : " points"));
  }
  if (const std::optional<double>& fresh = diff.verdict.shown_if_new) {
    changes.push_back(fmt::format("a new function of {}{}", least_text(scales, *fresh),
                                  scales.absolute ? unit_after(scales) : "%"));
  }
  if (changes.empty()) {
    return "There are too few samples or runs to be sure of seeing any change; record for longer.";
  }
  return fmt::format("These recordings would show {}, 9 times in 10.", fmt::join(changes, ", or "));
}

std::vector<std::string> function_lines(const Diff& diff) {
  if (!judges_noise(diff.shown))
    return {"Noise cannot be judged, so any change below may be chance."};
  if (diff.verdict.findings.empty()) {
    return {diff.shown.absolute ? "No function changed beyond noise."
                                : "No function's share changed beyond noise.",
            sensitivity_line(diff)};
  }
  std::vector<std::string> lines;
  lines.reserve(diff.verdict.findings.size() + 1);
  for (const Finding& finding : diff.verdict.findings) lines.push_back(finding_line(diff, finding));
  if (diff.verdict.others > 0) lines.push_back(others_line(diff));
  return lines;
}

std::string amount_text(const TotalCost& total, double amount) {
  // A sum of 64 bits may round up to what no longer fits.
  const auto whole = static_cast<uint64_t>(std::min(std::round(amount), 1.8e19));
  const bool has_multiples = total.unit.is_time() || total.unit == support::Unit::kBytes;
  return has_multiples ? support::scaled_text(whole, total.unit) : support::grouped(whole);
}

std::vector<std::string> total_lines(const Diff& diff) {
  const Verdict& verdict = diff.verdict;
  if (!verdict.total) {
    if (verdict.why_no_total.empty()) return {};
    return {"The change in total cost is unknown: " + verdict.why_no_total + "."};
  }
  const TotalCost& total = *verdict.total;
  std::string line = "The " + total_text(total);
  if (total.noise && total.amounts[kBefore] > 0 &&
      (total.within_noise == true || has_repeats(diff.inputs))) {
    line += fmt::format(", which is {} noise (±{:.1f}%)",
                        total.within_noise == true ? "within" : "beyond",
                        100 * *total.noise / total.amounts[kBefore]);
  }
  std::vector<std::string> lines{line + "."};
  if (total.is_least)
    lines.emplace_back("The program had no time to spare after, so its cost may be higher still.");
  if (total.is_per_second) lines.emplace_back("That compares costs only if the load was the same.");
  return lines;
}

}  // namespace

std::string short_name(const DiffFunction& function) {
  DiffFunction shortened = function;
  shortened.name = render::fit_label(function.name, support::kMaxNameColumns);
  return shortened.shown_name() + (function.kernel ? " [k]" : "");
}

std::string total_text(const TotalCost& total) {
  const std::string before = amount_text(total, total.amounts[kBefore]);
  const std::string after = amount_text(total, total.amounts[kAfter]);
  if (std::abs(total.percent) < 0.05)
    return fmt::format("total {} stayed at {}", total.what, after);
  return fmt::format(
      "total {} {}{} from {} to {}", total.what, total.percent > 0 ? "rose" : "fell",
      std::isinf(total.percent) ? "" : fmt::format(" by {:.1f}%,", std::abs(total.percent)), before,
      after);
}

std::vector<std::string> verdict_lines(const Diff& diff) {
  if (is_empty(diff)) return {};
  const std::optional<TotalCost>& total = diff.verdict.total;
  const bool is_repeated = has_repeats(diff.inputs);
  const bool total_changed = total && total->within_noise == false;
  const bool total_leads = total_changed && diff.verdict.findings.empty() &&
                           (is_repeated || std::abs(total->percent) >= kLeadingPercent);
  std::vector<std::string> lines = function_lines(diff);
  const std::vector<std::string> of_total = total_lines(diff);
  lines.insert(total_leads ? lines.begin() : lines.end(), of_total.begin(), of_total.end());
  if (!is_repeated && !diff.shown.is_per_span &&
      (total_changed || !diff.verdict.findings.empty())) {
    lines.emplace_back(
        "One run a side cannot show how much runs vary; give several with --before and --after.");
  }
  return lines;
}

}  // namespace flame::host::diff
