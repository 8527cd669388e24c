#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/base/error.h"
#include "host/profiling/diff/diff.h"
#include "host/profiling/diff/live_heap.h"
#include "host/profiling/model/filter.h"
#include "host/profiling/model/recorded_time.h"
#include "host/profiling/tracks/busy_clocks.h"
#include "host/support/units.h"

namespace flame::host::diff {
namespace {

// Of a two-sided test at the 5% level.
constexpr double kCriticalZ = 1.96;
// Folded text does not say what it counts. An average line this heavy is a sum of periods.
constexpr uint64_t kMaxCountPerLine = 100'000;
constexpr double kSameClockRatio = 1.05;

bool has_rate(const model::Measure& measure) {
  return measure.frequency_hz > 0 || measure.period > 0;
}

std::optional<double> samples_of(const model::Measure& measure, uint64_t whole) {
  if (measure.unit == support::Unit::kSamples) {
    if (!has_rate(measure) && whole / measure.size() > kMaxCountPerLine) return std::nullopt;
    return static_cast<double>(whole);
  }
  if (measure.stacks_estimated) return model::estimated_samples(measure);
  // Kish's effective sample size: a few heavy samples among light ones count as few.
  double squares = 0;
  for (const uint64_t weight : measure.weight) squares += std::pow(weight, 2);
  return std::pow(whole, 2) / squares;
}

struct Worth {
  double per_weight = 1;
  support::Unit unit;
};

// What one unit of weight stands for, where the recording says.
std::optional<Worth> worth_of(const model::Measure& measure) {
  if (measure.unit != support::Unit::kSamples) return Worth{1, measure.unit};
  if (model::samples_cpu_time_evenly(measure))
    return Worth{1e3 / measure.frequency_hz, support::Unit::kMilliseconds};
  if (measure.frequency_hz > 0 || measure.period == 0) return std::nullopt;
  const auto period = static_cast<double>(measure.period);
  if (model::samples_a_clock(measure))
    return Worth{period / base::kNsPerMs, support::Unit::kMilliseconds};
  return Worth{period, support::Unit::named(measure.name)};
}

// Formats count time in different units.
void convert_to_ms(Worth& worth) {
  if (!worth.unit.is_time()) return;
  worth = {worth.per_weight * worth.unit.nanoseconds() / base::kNsPerMs,
           support::Unit::kMilliseconds};
}

void warn_of_durations(const Both<DiffInput>& inputs, std::vector<std::string>& warnings) {
  const double before_s = base::to_seconds(model::recorded_ns(*inputs[kBefore].profile));
  const double after_s = base::to_seconds(model::recorded_ns(*inputs[kAfter].profile));
  const auto [shorter_s, longer_s] = std::minmax(before_s, after_s);
  if (shorter_s == 0 || longer_s < 1.1 * shorter_s) return;
  warnings.push_back(
      fmt::format("the recordings last {} and {}; absolute figures compare fairly only "
                  "if both cover the same work",
                  support::seconds_text(before_s), support::seconds_text(after_s)));
}

void warn_of_clocks(const Both<DiffInput>& inputs, std::vector<std::string>& warnings) {
  // Spans are compared within one recording, and bytes do not depend on the clock.
  if (inputs[kBefore].spans > 0 || inputs[kBefore].measure->unit == support::Unit::kBytes) return;
  const std::optional<double> before = tracks::target_clock_mhz(*inputs[kBefore].profile);
  const std::optional<double> after = tracks::target_clock_mhz(*inputs[kAfter].profile);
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
Scales live_heap_shares(const Both<DiffInput>& inputs, std::vector<std::string>& warnings) {
  if (const model::Warning* unmatched = find_unmatched_filter(inputs[kBefore]);
      unmatched && find_unmatched_filter(inputs[kAfter])) {
    throw base::Error(unmatched->text);
  }
  Scales scales{.is_live_heap = true};
  for (const size_t side : {kBefore, kAfter}) {
    const DiffInput& input = inputs[side];
    const uint64_t whole = model::total_weight(*input.measure);
    scales.sides[side] = {whole, whole > 0 ? 100.0 / whole : 0};
    if (input.profile->heap) {
      scales.sides[side].samples = input.measure->size();
    } else {
      warnings.push_back(input.name +
                         " does not say how many blocks were sampled, so no change is marked as "
                         "noise");
    }
  }
  return scales;
}

// The variance of the change if nothing had changed, from both sides pooled.
double variance_of(const Scales& scales, const Change& change, const Both<double>& samples) {
  if (!scales.absolute) {
    const double pooled = (change.before * samples[kBefore] + change.after * samples[kAfter]) /
                          (samples[kBefore] + samples[kAfter]);
    return pooled * (100 - pooled) * (1 / samples[kBefore] + 1 / samples[kAfter]);
  }
  // No whole is fixed, so each count is Poisson.
  const auto step = [&](size_t side) {
    return scales.sides[side].value_per_weight * scales.sides[side].whole / samples[side];
  };
  return change.before * step(kAfter) + change.after * step(kBefore);
}

}  // namespace

Scales share_scales(const Both<DiffInput>& inputs, std::vector<std::string>& warnings) {
  if (are_live_heaps(inputs)) return live_heap_shares(inputs, warnings);
  Scales scales;
  for (const size_t side : {kBefore, kAfter}) {
    const DiffInput& input = inputs[side];
    const uint64_t whole = model::total_weight(*input.measure);
    // Fast spans may well have no waits, or no samples. One of each stands in for the unit.
    if (whole == 0 && side == kBefore && input.spans > 0) {
      scales.sides[side] = {1, 100, 1};
      continue;
    }
    if (whole == 0) {
      if (const model::Warning* unmatched = find_unmatched_filter(input))
        throw base::Error(unmatched->text);
      throw base::Error(input.name +
                        " has no samples, so there is nothing to compare; record while " +
                        "the program is busy, and check any filters");
    }
    scales.sides[side] = {whole, 100.0 / whole, samples_of(*input.measure, whole)};
    if (!scales.sides[side].samples) {
      warnings.push_back("the weights in " + input.name +
                         " are too large to be sample counts, so no change is marked as noise");
    }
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
    for (const size_t side : {kBefore, kAfter}) convert_to_ms(*known[side]);
  }
  Both<Worth> worths;
  for (const size_t side : {kBefore, kAfter}) {
    worths[side] = raw ? Worth{1, inputs[side].measure->unit} : *known[side];
    shares.sides[side].value_per_weight = worths[side].per_weight;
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

Change change_of(const Scales& scales, const Both<uint64_t>& weights, double variance) {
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
  const auto& [before, after] = scales.sides;
  if (before.samples && after.samples) {
    if (!scales.is_live_heap)
      variance = variance_of(scales, result, {*before.samples, *after.samples});
    result.within_noise = std::abs(result.change) <= kCriticalZ * std::sqrt(std::max(variance, 0.));
  }
  return result;
}

}  // namespace flame::host::diff
