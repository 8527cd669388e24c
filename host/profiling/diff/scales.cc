#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/base/error.h"
#include "host/profiling/diff/diff.h"
#include "host/profiling/diff/live_heap.h"
#include "host/profiling/diff/noise.h"
#include "host/profiling/diff/repeats.h"
#include "host/profiling/diff/worth.h"
#include "host/profiling/model/filter.h"
#include "host/profiling/model/recorded_time.h"
#include "host/profiling/tracks/busy_clocks.h"
#include "host/support/units.h"

namespace flame::host::diff {
namespace {

constexpr double kSameClockRatio = 1.05;

void warn_of_durations(const Both<DiffInput>& inputs, std::vector<std::string>& warnings) {
  const auto seconds = [](const DiffInput& input) {
    return base::to_seconds(model::recorded_ns(*input.profile)) / repeats_of(input);
  };
  const double before_s = seconds(inputs[kBefore]);
  const double after_s = seconds(inputs[kAfter]);
  const auto [shorter_s, longer_s] = std::minmax(before_s, after_s);
  const bool are_whole = std::ranges::all_of(inputs, [](const DiffInput& input) {
    return input.profile->origin.extent == model::Extent::kWholeCommand;
  });
  if (are_whole || shorter_s == 0 || longer_s < 1.1 * shorter_s) return;
  warnings.push_back(
      fmt::format("the recordings last {} and {}; absolute figures compare fairly only "
                  "if both cover the same work",
                  support::seconds_text(before_s), support::seconds_text(after_s)));
}

std::optional<double> mean_clock_mhz(const DiffInput& input) {
  double mean = 0;
  for (const DiffInput& repeat : each_repeat(input)) {
    const std::optional<double> mhz = tracks::target_clock_mhz(*repeat.profile);
    if (!mhz) return std::nullopt;
    mean += *mhz / repeats_of(input);
  }
  return mean;
}

void warn_of_clocks(const Both<DiffInput>& inputs, std::vector<std::string>& warnings) {
  // Spans are compared within one recording, and bytes do not depend on the clock.
  if (inputs[kBefore].spans > 0 || inputs[kBefore].measure->unit == support::Unit::kBytes) return;
  const std::optional<double> before = mean_clock_mhz(inputs[kBefore]);
  const std::optional<double> after = mean_clock_mhz(inputs[kAfter]);
  if (!before || !after || std::max(*before, *after) < kSameClockRatio * std::min(*before, *after))
    return;
  warnings.push_back(fmt::format(
      "the CPUs ran at different clocks: {} MHz before and {} MHz after, on average; the same code "
      "then takes a different time, so let the board cool or fix its clock, and record again",
      support::grouped(*before, 0), support::grouped(*after, 0)));
}

void divide_among_spans(Scales& scales, const Both<DiffInput>& inputs) {
  scales.is_per_span = true;
  for (const size_t side : {kBefore, kAfter}) {
    scales.sides[side].value_per_weight /= static_cast<double>(inputs[side].spans);
  }
  if (!scales.unit.is_time()) return;
  const Scale& slow = scales.sides[kAfter];
  const auto unit_ns = static_cast<double>(scales.unit.nanoseconds());
  const bool is_long = slow.value_per_weight * slow.whole * unit_ns >= 10 * base::kNsPerMs;
  scales.unit = is_long ? support::Unit::kMilliseconds : support::Unit::kMicroseconds;
  for (Scale& scale : scales.sides) scale.value_per_weight *= unit_ns / scales.unit.nanoseconds();
}

const model::Warning* find_unmatched_filter(const DiffInput& input) {
  const std::vector<model::Warning>& warnings = input.profile->warnings;
  const auto found = std::ranges::find(warnings, model::kUnmatchedCode, &model::Warning::code);
  return found == warnings.end() ? nullptr : &*found;
}

// A leak that was fixed leaves nothing, perhaps not even the function that --focus names.
Scales live_heap_shares(const Both<DiffInput>& inputs) {
  if (const model::Warning* unmatched = find_unmatched_filter(inputs[kBefore]);
      unmatched && find_unmatched_filter(inputs[kAfter])) {
    throw base::Error(unmatched->text);
  }
  Scales scales{.is_live_heap = true};
  for (const size_t side : {kBefore, kAfter}) {
    const uint64_t whole = model::total_weight(*inputs[side].measure);
    scales.sides[side] = {whole, whole > 0 ? 100.0 / whole : 0};
  }
  return scales;
}

void check_has_samples(const DiffInput& input) {
  if (model::total_weight(*input.measure) > 0) return;
  if (const model::Warning* unmatched = find_unmatched_filter(input))
    throw base::Error(unmatched->text);
  throw base::Error(input.name + " has no samples, so there is nothing to compare; record while " +
                    "the program is busy, and check any filters");
}

Change judged_change(const Scales& scales, const Weights& row, const Both<uint64_t>& weights,
                     Noise FunctionNoise::*figure) {
  Change change = change_of(scales, weights);
  if (scales.noise.empty()) return change;
  const Noise& noise = scales.noise[row.id].*figure;
  const double score = score_of(scales, noise.grain, weights);
  const double part_limit = score > 0 ? noise.part_grew_limit : noise.part_shrank_limit;
  change.within_noise =
      change.status == Status::kSame || std::abs(score) <= (row.is_part ? part_limit : noise.limit);
  return change;
}

}  // namespace

Scales share_scales(const Both<DiffInput>& inputs, std::vector<std::string>& warnings) {
  if (are_live_heaps(inputs)) return live_heap_shares(inputs);
  Scales scales;
  for (const size_t side : {kBefore, kAfter}) {
    const DiffInput& input = inputs[side];
    const uint64_t whole = model::total_weight(*input.measure);
    // Fast spans may well have no waits, or no samples. One of each stands in for the unit.
    if (whole == 0 && side == kBefore && input.spans > 0) {
      scales.sides[side] = {1, 100};
      continue;
    }
    for (const DiffInput& repeat : each_repeat(input)) check_has_samples(repeat);
    scales.sides[side] = {whole, 100.0 / whole};
  }
  const model::Measure& before = *inputs[kBefore].measure;
  const model::Measure& after = *inputs[kAfter].measure;
  if (before.unit != after.unit) {
    warnings.push_back(fmt::format("the profiles measure different things: {} before, {} after",
                                   before.unit.name(), after.unit.name()));
  } else if (has_rate(before) && has_rate(after) && before.name != after.name) {
    warnings.push_back(fmt::format("the profiles sampled different events: {} before, {} after",
                                   before.name, after.name));
  }
  warn_of_clocks(inputs, warnings);
  return scales;
}

Scales absolute_scales(const Both<DiffInput>& inputs, Scales shares,
                       std::vector<std::string>& warnings) {
  Both<std::optional<Worth>> known{worth_of(*inputs[kBefore].measure),
                                   worth_of(*inputs[kAfter].measure)};
  const bool raw = !known[kBefore] || !known[kAfter];
  if (!raw && known[kBefore]->unit != known[kAfter]->unit) {
    for (const size_t side : {kBefore, kAfter})
      known[side] = known[side]->in_time_unit(support::Unit::kMilliseconds);
  }
  Both<Worth> worths;
  for (const size_t side : {kBefore, kAfter}) {
    worths[side] = raw ? Worth{1, inputs[side].measure->unit} : *known[side];
    shares.sides[side].value_per_weight = worths[side].per_weight / repeats_of(inputs[side]);
  }
  if (worths[kBefore].unit != worths[kAfter].unit) {
    throw base::Error(
        fmt::format("{} is in {} and {} in {}, which cannot be subtracted; leave out --absolute "
                    "to compare shares",
                    inputs[kBefore].name, worths[kBefore].unit.name(), inputs[kAfter].name,
                    worths[kAfter].unit.name()));
  }
  if (raw) {
    warnings.emplace_back(
        "the sampling period is not known for both profiles, so raw weights are compared; that is "
        "fair only if both were sampled at the same rate");
  }
  warn_of_durations(inputs, warnings);
  shares.absolute = true;
  shares.unit = worths[kBefore].unit;
  if (inputs[kBefore].spans > 0) divide_among_spans(shares, inputs);
  return shares;
}

Change change_of(const Scales& scales, const Both<uint64_t>& weights) {
  const auto value = [&](size_t side) {
    const Scale& scale = scales.sides[side];
    // Dividing last keeps round shares round.
    return scales.absolute ? weights[side] * scale.value_per_weight
                           : 100.0 * weights[side] / std::max<uint64_t>(scale.whole, 1);
  };
  Change result{.before = value(kBefore), .after = value(kAfter)};
  if (std::abs(result.after - result.before) > 1e-14 * (result.after + result.before)) {
    result.change = result.after - result.before;
    result.status = Status::kChanged;
    if (weights[kBefore] == 0) result.status = Status::kAdded;
    if (weights[kAfter] == 0) result.status = Status::kRemoved;
  }
  return result;
}

Change total_change(const Scales& scales, const Weights& weights) {
  return judged_change(scales, weights, weights.total, &FunctionNoise::total);
}

Change self_change(const Scales& scales, const Weights& weights) {
  return judged_change(scales, weights, weights.self, &FunctionNoise::self);
}

}  // namespace flame::host::diff
