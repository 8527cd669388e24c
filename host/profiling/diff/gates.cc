#include "host/profiling/diff/gates.h"

#include <fmt/format.h>

#include <algorithm>

#include "host/profiling/diff/noise.h"
#include "host/profiling/diff/repeats.h"
#include "host/profiling/diff/wording.h"

namespace flame::host::diff {
namespace {

constexpr size_t kMaxNamedFailures = 20;

std::string growth_text(const Scales& scales, size_t count, double limit) {
  const std::string functions = fmt::format("{} function{}", count, count == 1 ? "" : "s");
  return scales.is_live_heap
             ? fmt::format("the live bytes of {} grew by more than {}", functions,
                           support::size_text(limit))
             : fmt::format("the share of {} grew by more than {} points", functions, limit);
}

const char* remedy_for_noise(const Diff& diff) {
  return has_repeats(diff.inputs) ? "give more runs, or longer ones" : "record for longer";
}

bool has_saving(const Diff& diff) {
  const std::optional<TotalCost>& total = diff.verdict.total;
  return !diff.shown.is_live_heap && total && total->percent < 0 && total->within_noise == false;
}

// When one function gets cheaper, every other share grows. This removes the rows whose cost, in
// percent of the total before, stayed within the limit or within noise, and returns their number.
size_t excuse_by_saving(const Diff& diff, double limit, std::vector<DiffRow>& rows) {
  if (!has_saving(diff)) return 0;
  const TotalCost& total = *diff.verdict.total;
  const double least_after = total.amounts[kAfter] - total.noise.value_or(0);
  Scales costs{.sides = diff.shares.sides, .absolute = true};
  costs.sides[kAfter].value_per_weight *=
      std::max(least_after, total.amounts[kAfter] / 2) / total.amounts[kBefore];
  return std::erase_if(rows, [&](const DiffRow& row) {
    // One that grew against the rest owes its share to more than the saving.
    const bool is_blamed = std::ranges::any_of(diff.verdict.findings, [&](const Finding& one) {
      return one.function == row.id && one.change.change > 0;
    });
    const Noise& noise = diff.shares.noise[row.id].total;
    return (!is_blamed && change_of(costs, row.total).change <= limit) ||
           score_of(costs, noise.grain, row.total) <= noise.blame_limit;
  });
}

}  // namespace

GateResult check_growth(const Diff& diff, double limit) {
  const Scales& scales = limited_scales(diff);
  std::vector<DiffRow> rows = grown_above(diff, limit);
  const size_t noisy =
      std::erase_if(rows, [&](const DiffRow& row) { return is_noise(total_change(scales, row)); });
  const size_t excused = excuse_by_saving(diff, limit, rows);
  if (rows.empty()) {
    if (excused > 0) {
      return {.message = growth_text(scales, excused, limit) +
                         ", but only because other code got cheaper, so --fail-above passes"};
    }
    if (noisy == 0) return {};
    return {.message = fmt::format("{}, but within noise, so --fail-above passes; to be sure, {}",
                                   growth_text(scales, noisy, limit), remedy_for_noise(diff))};
  }
  std::stable_partition(rows.begin(), rows.end(), [&](const DiffRow& row) {
    return std::ranges::count(diff.verdict.findings, row.id, &Finding::function) > 0;
  });
  GateResult result{GateResult::kFailed,
                    growth_text(scales, rows.size(), limit) +
                        (judges_noise(scales) ? ":" : ", which may be noise:")};
  for (size_t i = 0; i < std::min(rows.size(), kMaxNamedFailures); ++i) {
    const Change total = total_change(scales, rows[i]);
    result.details.push_back(fmt::format(
        "{}: {} to {} ({})", short_name(rows[i].function), value_text(scales, total.before),
        value_text(scales, total.after), change_text(scales, total)));
  }
  if (rows.size() > kMaxNamedFailures)
    result.details.push_back(fmt::format("and {} more", rows.size() - kMaxNamedFailures));
  return result;
}

GateResult check_total_cost(const Diff& diff, double limit_percent) {
  const Verdict& verdict = diff.verdict;
  if (!verdict.total) {
    return {GateResult::kUnknown, fmt::format("--fail-slower needs the total cost, but {}; {}",
                                              verdict.why_no_total, verdict.remedy)};
  }
  const TotalCost& total = *verdict.total;
  // Growth of exactly the limit passes, however the division rounds.
  const bool is_above = total.percent > limit_percent + 1e-9;
  if (is_above && total.within_noise != true) {
    return {GateResult::kFailed,
            fmt::format("the {}, and --fail-slower allows {}%", total_text(total), limit_percent)};
  }
  if (total.is_least) {
    return {GateResult::kUnknown,
            "--fail-slower needs the total cost, but the program had no time to spare after; "
            "record both sides under a lighter load"};
  }
  if (is_above) {
    return {.message =
                fmt::format("the {}, but within noise, so --fail-slower passes; to be sure, {}",
                            total_text(total), remedy_for_noise(diff))};
  }
  const double before = total.amounts[kBefore];
  if (before == 0 || total.noise.value_or(0) <= limit_percent / 100 * before) return {};
  return {.message = fmt::format("--fail-slower {} would also pass a rise of up to {:.1f}%, which "
                                 "is within noise; to see less, {}",
                                 limit_percent, 100 * total.noise.value_or(0) / before,
                                 remedy_for_noise(diff))};
}

}  // namespace flame::host::diff
