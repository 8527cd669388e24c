#include "host/scores/model/metrics.h"

#include <algorithm>
#include <cmath>

#include "host/scores/model/log_only_catalogue.h"

namespace flame::host::scores {
namespace {

using enum probes::Normalization;
using enum probes::Better;
using enum probes::MetricRole;

std::string title_of(const probes::MetricInfo& known, const probes::ProbeInfo& probe,
                     const Score& score) {
  if (known.probe.empty()) return std::string(probe.title) + ", " + std::string(known.title);
  if (const std::string_view order = parameter_of(score, "order");
      score.probe == "linpack" && !order.empty()) {
    return std::string(known.title) + ", order " + std::string(order);
  }
  // The trademark covers only results from EEMBC's own code.
  if (known.probe == "coremark" && score.own_probe) return "List/matrix/state";
  if (!known.title.starts_with('*')) return std::string(known.title);
  return "L" + score.metric.substr(1, 1) + std::string(known.title.substr(1));
}

std::optional<double> scaling_of(const Score& score, const BoardScores& board) {
  const auto single = std::ranges::find_if(board.scores, [&](const Score& other) {
    return other.threads == 1 && other.probe == score.probe && other.metric == score.metric &&
           other.unit == score.unit && other.program == score.program &&
           work_of(other) == work_of(score);
  });
  if (single == board.scores.end() || !single->valid() || !std::isnormal(single->value)) {
    return std::nullopt;
  }
  return score.value / single->value;
}

}  // namespace

Metric metric_of(const Score& score) {
  Metric metric{.title = score.metric.empty() ? score.probe : score.probe + " " + score.metric};
  const probes::ProbeInfo* probe = find_program(score.probe);
  if (!probe) return metric;
  metric.topic = probe->topic;
  const probes::MetricInfo* known = find_program_metric(score.probe, score.metric);
  if (!known) return metric;
  metric.title = title_of(*known, *probe, score);
  metric.normalization = known->normalization;
  metric.better = known->better;
  metric.headline = known->role == kHeadline;
  metric.noisy = known->role == kNoisyDetail;
  // A log holds only what its owner chose to run.
  metric.detail = metric.noisy || (known->role == kDetail && score.own_probe);
  metric.is_index = known->is_index;
  // Our probe does the reference machine's work with other code.
  metric.approximate = known->is_index && score.own_probe;
  return metric;
}

std::string_view topic_name(probes::Topic topic) {
  constexpr std::string_view kNames[] = {"Processor", "Memory",  "Scheduler",
                                         "Storage",   "Network", "Other"};
  return kNames[static_cast<size_t>(topic)];
}

Figures figures_of(const Score& score, const BoardScores& board) {
  Figures figures{.invalid_reason = score.invalid_reason,
                  .clock = score.clock ? score.clock : board.clock};
  if (figures.clock && !(std::isfinite(figures.clock->mhz) && figures.clock->mhz > 0)) {
    figures.clock.reset();
  }
  if (score.valid() && !std::isfinite(score.value)) {
    figures.invalid_reason = "the result is not a finite number";
  }
  if (!figures.invalid_reason.empty()) return figures;

  figures.value = score.value;
  const Metric metric = metric_of(score);
  if (score.threads > 1 && metric.better == kHigher && !metric.noisy)
    figures.scaling = scaling_of(score, board);
  if (!figures.clock) return figures;

  const auto normalized =
      probes::normalize(metric.normalization, score.value, score.unit, figures.clock->mhz);
  if (metric.normalization == kPerMhz) figures.per_mhz = normalized;
  if (metric.normalization == kCycles) figures.cycles = normalized;
  if (metric.normalization == kBytesPerCycle) figures.bytes_per_cycle = normalized;
  return figures;
}

bool is_emulated(const BoardScores& board) {
  return board.description && !board.description->emulator.empty();
}

}  // namespace flame::host::scores
