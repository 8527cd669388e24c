#include "host/profiling/diff/verdict_json.h"

#include "host/profiling/diff/wording.h"

namespace flame::host::diff {
namespace {

support::Json finding_json(const Diff& diff, const Finding& finding) {
  const DiffFunction& function = diff.functions[finding.function];
  const auto name_or_null = [&](views::FunctionId id) {
    return id == 0 ? support::Json() : support::Json(diff.functions[id].shown_name());
  };
  return {{"name", function.name},
          {"program", function.program},
          {"figure", finding.is_self ? "self" : "total"},
          {"before", finding.change.before},
          {"after", finding.change.after},
          {"change", finding.change.change},
          {"of_rest", finding.is_of_rest},
          {"mostly_under", name_or_null(finding.caller)},
          {"mostly_in", name_or_null(finding.leaf)}};
}

// An infinite percentage is written as null.
support::Json total_json(const TotalCost& total) {
  return {{"what", total.what},
          {"unit", total.unit.name()},
          {"before", total.amounts[kBefore]},
          {"after", total.amounts[kAfter]},
          {"percent", total.percent},
          {"noise", support::or_null(total.noise)},
          {"within_noise", support::or_null(total.within_noise)}};
}

}  // namespace

support::Json verdict_json(const Diff& diff) {
  const Verdict& verdict = diff.verdict;
  support::Json changes = support::Json::array();
  for (const Finding& finding : verdict.findings) changes.push_back(finding_json(diff, finding));
  return {{"text", verdict_lines(diff)},
          {"unit", diff.shown.absolute ? diff.shown.unit.name() : "points"},
          {"changes", judges_noise(diff.shown) ? changes : support::Json()},
          {"detectable", support::or_null(verdict.shown_in_any)},
          {"detectable_if_new", support::or_null(verdict.shown_if_new)},
          {"total", verdict.total ? total_json(*verdict.total) : support::Json()},
          {"total_unknown", support::or_null(std::string_view(verdict.why_no_total))}};
}

}  // namespace flame::host::diff
