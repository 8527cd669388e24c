#include "host/profiling/diff/sampling.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/profiling/diff/live_heap.h"
#include "host/profiling/diff/repeats.h"
#include "host/profiling/diff/worth.h"
#include "host/profiling/import/text/folded_weight.h"
#include "host/profiling/model/recorded_time.h"

namespace flame::host::diff {
namespace {

// Stands in for 0 where a weight is exact, so that it can still be counted in samples.
constexpr double kExactWeight = 1e-6;
// Likewise as a part of the whole, where only the variation between runs is known.
constexpr double kExactShare = 1e-12;
// Folded text does not say what it counts. An average line this heavy is a sum of periods.
constexpr uint64_t kMaxCountPerLine = 100'000;
// A thread that waits throughout is no matter of chance, so a wait that is longer than this part of
// the recording counts as several.
constexpr double kLongestWaitShare = 0.02;

// The agent does not say how many freed blocks it sampled. It allows each call site several times
// as many as this, unless its budget is short.
constexpr double kFewestBlocksPerSecond = 100;
// Even exact bytes differ by a few blocks, so no sample counts as less than this part of the heap.
constexpr double kStrayShare = 1e-5;

constexpr size_t kFewestScattered = 20;
constexpr size_t kMostScattered = 200;
constexpr double kMedianOfSquaredNormal = 0.455;
constexpr double kMostScatterOfCounts = 4;

std::vector<double> all_rows(const model::Measure& measure, double weight) {
  std::vector<double> weights(measure.size(), weight);
  return weights;
}

// Each wait is one event. Running time is dealt to the CPU's samples, in any number of rows.
std::vector<double> weights_of_waits(const model::Profile& profile, const model::Measure& measure) {
  const auto is_running = [&](size_t row) {
    return model::state_of(profile, measure.stack[row]) == model::ThreadState::kRunning;
  };
  double running_us = 0;
  for (size_t row = 0; row < measure.size(); ++row) {
    if (is_running(row)) running_us += static_cast<double>(measure.weight[row]);
  }
  const model::Measure& sampled = profile.measures.front();
  const double period_us = model::samples_cpu_time_evenly(sampled)
                               ? 1e6 / static_cast<double>(sampled.frequency_hz)
                               : running_us / std::max<double>(sampled.size(), 1);
  const double recorded_us = static_cast<double>(model::recorded_ns(profile)) / base::kNsPerUs;
  const double longest_us = recorded_us > 0 ? kLongestWaitShare * recorded_us : HUGE_VAL;
  std::vector<double> weights(measure.size());
  for (size_t row = 0; row < measure.size(); ++row) {
    weights[row] = is_running(row) ? period_us : std::min<double>(measure.weight[row], longest_us);
  }
  return weights;
}

double block_bytes(const model::Measure& measure, size_t row) {
  const uint64_t blocks = measure.objects.empty() ? 1 : measure.objects[row];
  return static_cast<double>(measure.weight[row]) / std::max<double>(blocks, 1);
}

std::vector<double> weights_of_live_blocks(const model::Profile& profile,
                                           const model::Measure& measure) {
  const std::vector<double> of_stack = variance_per_live_byte(profile);
  const double stray = kStrayShare * model::total_weight(measure);
  std::vector<double> weights(measure.size());
  for (size_t row = 0; row < measure.size(); ++row) {
    weights[row] = std::max(of_stack[measure.stack[row]], stray);
  }
  return weights;
}

// A row is a lot, which has at least one sample, and at most one for each block.
std::vector<double> weights_of_lots(const model::Profile& profile, const model::Measure& measure) {
  const double seconds = std::max(base::to_seconds(model::recorded_ns(profile)), 1.);
  const double heaviest = model::total_weight(measure) / seconds / kFewestBlocksPerSecond;
  std::vector<double> weights(measure.size());
  for (size_t row = 0; row < measure.size(); ++row) {
    weights[row] =
        std::min<double>(measure.weight[row], std::max(heaviest, block_bytes(measure, row)));
  }
  return weights;
}

// A row of pprof is a sum, and another column may count the samples in it.
std::optional<std::vector<double>> weights_of_sums(const model::Profile& profile,
                                                   const model::Measure& measure) {
  const auto counts = std::ranges::find_if(profile.measures, [&](const model::Measure& other) {
    return other.unit == support::Unit::kSamples && other.stack == measure.stack;
  });
  if (counts == profile.measures.end()) return std::nullopt;
  std::vector<double> weights(measure.size());
  for (size_t row = 0; row < measure.size(); ++row) {
    weights[row] =
        static_cast<double>(measure.weight[row]) / std::max<double>(counts->weight[row], 1);
  }
  return weights;
}

// Real counts nearly always include some stacks that were seen only a few times.
bool may_not_be_counts(const DiffInput& input) {
  const model::Measure& measure = *input.measure;
  if (measure.unit != support::Unit::kSamples || has_rate(measure) ||
      input.profile->origin.format == model::SourceFormat::kPprof) {
    return false;
  }
  const size_t light = std::ranges::count_if(measure.weight, [](uint64_t w) { return w <= 3; });
  return 10 * light < measure.size();
}

// The sum of 1 / samples of both sides, from how far the heavier stacks scatter about their common
// ratio. It is a median, so the stacks that really changed matter little while they are few.
std::optional<double> scatter_of(const Diff& diff) {
  std::vector<Both<double>> shares;
  for (const DiffRun& run : diff.runs) {
    const Change share = change_of(diff.shares, run.self);
    if (run.self != Both<uint64_t>{}) shares.push_back({share.before / 100, share.after / 100});
  }
  if (shares.size() < kFewestScattered) return std::nullopt;
  std::ranges::sort(shares, std::greater{}, [](const Both<double>& of) { return of[0] + of[1]; });
  shares.resize(std::min(shares.size(), kMostScattered));
  const auto at_rank = [&](size_t rank, const auto& value_of) {
    std::ranges::nth_element(shares, shares.begin() + rank, {}, value_of);
    return value_of(shares[rank]);
  };
  const double part_after = at_rank(
      shares.size() / 2, [](const Both<double>& of) { return of[kAfter] / (of[0] + of[1]); });
  if (part_after == 0 || part_after == 1) return std::nullopt;
  const double root = std::sqrt(part_after / (1 - part_after));
  // Somewhat above the middle, since too low an estimate would raise false alarms.
  const auto rank = static_cast<size_t>((shares.size() + 1.5 * std::sqrt(shares.size())) / 2);
  return at_rank(rank,
                 [&](const Both<double>& of) {
                   const double before = of[kBefore] * root;
                   const double after = of[kAfter] / root;
                   return 2 * std::pow(after - before, 2) / (after + before);
                 }) /
         kMedianOfSquaredNormal;
}

// Empty if a run does not say.
std::vector<double> stated_variance(const Diff& diff, size_t side,
                                    const std::vector<uint32_t>& run_of_row) {
  std::vector<double> variance(diff.runs.size());
  size_t first_row = 0;
  for (const DiffInput& repeat : each_repeat(diff.inputs[side])) {
    const std::optional<std::vector<double>> weights = sample_weights(repeat);
    if (!weights) return {};
    for (size_t row = 0; row < weights->size(); ++row) {
      variance[run_of_row[first_row + row]] += static_cast<double>(repeat.measure->weight[row]) *
                                               std::max((*weights)[row], kExactWeight);
    }
    first_row += weights->size();
  }
  return variance;
}

// Fills in the variance of the sides that have none, or whose weights turn out to be no counts.
bool estimate_variance(const Diff& diff, Sampling& sampling, std::vector<std::string>& warnings) {
  const bool is_repeated = has_repeats(diff.inputs);
  Both<bool> is_unknown{};
  Both<bool> is_doubtful{};
  Both<double> wholes{};
  for (const size_t side : {kBefore, kAfter}) {
    is_unknown[side] = sampling.variance[side].empty();
    is_doubtful[side] = !is_repeated && may_not_be_counts(diff.inputs[side]);
    wholes[side] = std::max<double>(diff.runs[0].total[side], 1);
  }
  if (is_unknown == Both<bool>{} && is_doubtful == Both<bool>{}) return true;
  const std::optional<double> scatter = diff.shown.is_live_heap ? std::nullopt : scatter_of(diff);
  if (scatter && *scatter > kMostScatterOfCounts * (1 / wholes[kBefore] + 1 / wholes[kAfter])) {
    for (const size_t side : {kBefore, kAfter}) is_unknown[side] |= is_doubtful[side];
  }
  if (is_unknown == Both<bool>{}) return true;

  std::vector<std::string> names;
  for (const size_t side : {kBefore, kAfter}) {
    if (!is_unknown[side]) continue;
    names.push_back(diff.inputs[side].name);
    const double share = scatter.value_or(0) / (is_unknown[1 - side] ? 2 : 1);
    for (const DiffRun& run : diff.runs) {
      if (&run == diff.runs.data()) sampling.variance[side].clear();
      sampling.variance[side].push_back(static_cast<double>(run.self[side]) * wholes[side] *
                                        std::max(share, kExactShare));
    }
  }
  if (!scatter && is_repeated) return true;
  warnings.push_back(fmt::format(
      "the weights in {} do not tell how many samples were taken, so {}", fmt::join(names, " and "),
      scatter ? "noise is estimated from how far most stacks differ, which hides a change to most"
              : "no change is marked as noise; give several runs with --before and --after"));
  return scatter.has_value();
}

}  // namespace

std::optional<std::vector<double>> sample_weights(const DiffInput& input) {
  const model::Profile& profile = *input.profile;
  const model::Measure& measure = *input.measure;
  if (is_live_heap(measure)) {
    if (!profile.heap) return std::nullopt;
    return weights_of_live_blocks(profile, measure);
  }
  if (measure.unit == support::Unit::kSamples) {
    const bool is_heavy = model::total_weight(measure) > kMaxCountPerLine * measure.size();
    return is_heavy && !has_rate(measure) ? std::nullopt : std::optional(all_rows(measure, 1));
  }
  if (measure.stacks_estimated) {
    if (measure.frequency_hz == 0) return std::nullopt;
    return all_rows(measure, model::total_weight(measure) / model::estimated_samples(measure));
  }
  if (measure.has_duration()) return weights_of_waits(profile, measure);
  if (profile.origin.format == model::SourceFormat::kPprof)
    return weights_of_sums(profile, measure);
  if (profile.origin.format == model::SourceFormat::kBpftrace) return std::nullopt;
  // Folded text with fractions counts no samples.
  if (measure.unit.name() == text::kMillionths) return std::nullopt;
  if (measure.kind == model::MeasureKind::kAlloc) return weights_of_lots(profile, measure);
  // Each is one sample with its period.
  return std::vector<double>(measure.weight.begin(), measure.weight.end());
}

std::optional<Sampling> sampling_of(const Diff& diff, Both<std::vector<uint32_t>> run_of_row,
                                    std::vector<std::string>& warnings) {
  Sampling sampling{std::move(run_of_row)};
  for (const size_t side : {kBefore, kAfter})
    sampling.variance[side] = stated_variance(diff, side, sampling.run_of_row[side]);
  if (!estimate_variance(diff, sampling, warnings)) return std::nullopt;

  // Only an event has a rate that may differ between the sides. If a side's waits or blocks are
  // larger, that is a change.
  const model::Measure& before = *diff.inputs[kBefore].measure;
  const bool have_one_rate = before.unit == diff.inputs[kAfter].measure->unit &&
                             (before.has_duration() || before.unit == support::Unit::kBytes);
  const Both<uint64_t>& wholes = diff.runs[0].total;
  for (const size_t side : {kBefore, kAfter}) {
    double variance = 0;
    double weight = 0;
    for (const size_t of : {kBefore, kAfter}) {
      if (of != side && !have_one_rate && wholes[side] > 0) continue;
      variance += std::reduce(sampling.variance[of].begin(), sampling.variance[of].end());
      weight += static_cast<double>(wholes[of]);
    }
    sampling.sample_weight[side] = weight > 0 ? variance / weight : 1;
  }
  return sampling;
}

}  // namespace flame::host::diff
