#include "host/scores/metrics.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace flame {
namespace {

using enum Normalization;
using enum Better;

enum Role : uint8_t { kPlain, kHeadline, kDetail, kNoisyDetail };

struct KnownMetric {
  std::string_view probe;  // Empty for any, whose title then leads.
  const char* pattern;
  std::string_view title;  // A leading '*' stands for the cache level in the metric's name.
  Normalization normalization;
  Better better;
  Role role = kPlain;
};

// The first match counts.
constexpr KnownMetric kMetrics[] = {
    {"dhrystone", "dmips", "Dhrystone", kPerMhz, kHigher, kHeadline},
    {"coremark", "iterations_per_s", "CoreMark", kPerMhz, kHigher, kHeadline},
    {"whetstone", "mwips", "Whetstone", kPerMhz, kHigher, kHeadline},
    {"linpack", "kflops*", "Linpack", kPerMhz, kHigher, kHeadline},
    {"stream", "copy", "Stream copy", kBytesPerCycle, kHigher},
    {"stream", "scale", "Stream scale", kBytesPerCycle, kHigher},
    {"stream", "add", "Stream add", kBytesPerCycle, kHigher},
    {"stream", "triad", "Stream triad", kBytesPerCycle, kHigher, kHeadline},
    {"cache", "l[1-9]_bytes", "* size", kNone, kUnknown},
    {"cache", "l[1-9]_ns", "* latency", kCycles, kLower},
    {"cache", "memory_ns", "Memory latency", kCycles, kLower, kHeadline},
    {"cache", "line_bytes", "Cache line", kNone, kUnknown},
    {"cache", "tlb_entries", "TLB size", kNone, kUnknown},
    {"cache", "tlb2_entries", "Second TLB size", kNone, kUnknown},
    {"cache", "tlb_reach_bytes", "TLB reach", kNone, kUnknown},
    {"cache", "tlb_miss_ns", "TLB miss", kCycles, kLower},
    {"nbench", "memory_index", "nbench memory index", kPerMhz, kHigher, kHeadline},
    {"nbench", "integer_index", "nbench integer index", kPerMhz, kHigher, kHeadline},
    {"nbench", "float_index", "nbench FP index", kPerMhz, kHigher, kHeadline},
    {"nbench", "original_integer_index", "nbench integer, Pentium 90 = 1", kPerMhz, kHigher,
     kDetail},
    {"nbench", "original_float_index", "nbench FP, Pentium 90 = 1", kPerMhz, kHigher, kDetail},
    {"nbench", "numeric_sort", "nbench numeric sort", kPerMhz, kHigher, kDetail},
    {"nbench", "string_sort", "nbench string sort", kPerMhz, kHigher, kDetail},
    {"nbench", "bitfield", "nbench bitfield", kPerMhz, kHigher, kDetail},
    {"nbench", "fp_emulation", "nbench FP emulation", kPerMhz, kHigher, kDetail},
    {"nbench", "fourier", "nbench Fourier", kPerMhz, kHigher, kDetail},
    {"nbench", "assignment", "nbench assignment", kPerMhz, kHigher, kDetail},
    {"nbench", "idea", "nbench IDEA", kPerMhz, kHigher, kDetail},
    {"nbench", "huffman", "nbench Huffman", kPerMhz, kHigher, kDetail},
    {"nbench", "neural_net", "nbench neural net", kPerMhz, kHigher, kDetail},
    {"nbench", "lu_decomposition", "nbench LU decomposition", kPerMhz, kHigher, kDetail},
    {"primes", "events_per_s", "Primes", kPerMhz, kHigher, kHeadline},
    {"threads", "events_per_s", "Thread yields", kNone, kHigher},
    {"mutex", "events_per_s", "Mutex", kNone, kHigher},
    {"memory", "mib_per_s", "Memory transfer", kBytesPerCycle, kHigher},
    {"fileio", "seq_read_mib_per_s", "Sequential read", kNone, kHigher, kHeadline},
    {"fileio", "seq_write_mib_per_s", "Sequential write", kNone, kHigher, kHeadline},
    {"fileio", "read_mib_per_s", "File read rate", kNone, kHigher},
    {"fileio", "write_mib_per_s", "File write rate", kNone, kHigher},
    {"fileio", "reads_per_s", "File reads", kNone, kHigher},
    {"fileio", "writes_per_s", "File writes", kNone, kHigher},
    {"fileio", "fsyncs_per_s", "File syncs", kNone, kHigher},
    {"network", "to_host_mbit_per_s", "Board to host", kNone, kHigher, kHeadline},
    {"network", "from_host_mbit_per_s", "Host to board", kNone, kHigher, kHeadline},
    {"network", "loopback_mbit_per_s", "Loopback", kNone, kHigher},
    {"network", "to_host_retransmits", "Retransmits to host", kNone, kLower, kNoisyDetail},
    {"network", "from_host_retransmits", "Retransmits from host", kNone, kLower, kNoisyDetail},
    {"network", "loopback_retransmits", "Retransmits on loopback", kNone, kLower, kNoisyDetail},
    {"network", "rtt_p50_ms", "Round trip, median", kNone, kLower},
    {"network", "rtt_p99_ms", "Round trip, 99th percentile", kNone, kLower, kNoisyDetail},
    {"network", "rtt_min_ms", "Round trip, shortest", kNone, kLower, kNoisyDetail},
    {"", "latency_p50_ms", "median latency", kNone, kLower, kNoisyDetail},
    {"", "latency_p95_ms", "95th percentile", kNone, kLower, kNoisyDetail},
    {"", "latency_p99_ms", "99th percentile", kNone, kLower, kNoisyDetail},
    {"", "latency_max_ms", "longest event", kNone, kLower, kNoisyDetail},
    {"", "fairness", "fairness", kNone, kHigher, kNoisyDetail},
};

struct KnownProbe {
  const char* name;
  std::string_view title;
  Topic topic;
};

constexpr KnownProbe kProbes[] = {
    {"dhrystone", "Dhrystone", Topic::kProcessor},
    {"coremark", "CoreMark", Topic::kProcessor},
    {"stream", "Stream", Topic::kMemory},
    {"cache", "Cache", Topic::kMemory},
    {"whetstone", "Whetstone", Topic::kProcessor},
    {"linpack", "Linpack", Topic::kProcessor},
    {"nbench", "nbench", Topic::kProcessor},
    {"primes", "Primes", Topic::kProcessor},
    {"threads", "Thread yields", Topic::kScheduler},
    {"mutex", "Mutex", Topic::kScheduler},
    {"memory", "Memory transfer", Topic::kMemory},
    {"fileio", "File I/O", Topic::kStorage},
    {"network", "Network", Topic::kNetwork},
};

std::string title_of(const KnownMetric& known, const KnownProbe& probe, const Score& score) {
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

std::optional<double> bytes_per_s(const Score& score) {
  if (score.unit == "MB/s") return score.value * 1e6;
  if (score.unit == "MiB/s") return score.value * (1 << 20);
  return std::nullopt;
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
  const auto* probe = std::ranges::find(kProbes, score.probe, &KnownProbe::name);
  if (probe == std::end(kProbes)) return metric;
  metric.topic = probe->topic;
  const auto* known = std::ranges::find_if(kMetrics, [&](const KnownMetric& each) {
    return (each.probe.empty() || each.probe == score.probe) &&
           fnmatch(each.pattern, score.metric.c_str(), 0) == 0;
  });
  if (known == std::end(kMetrics)) return metric;
  metric.title = title_of(*known, *probe, score);
  metric.normalization = known->normalization;
  metric.better = known->better;
  metric.headline = known->role == kHeadline;
  metric.noisy = known->role == kNoisyDetail;
  // A log holds only what its owner chose to run.
  metric.detail = metric.noisy || (known->role == kDetail && score.own_probe);
  metric.approximate =
      score.own_probe && score.probe == "nbench" && score.metric.ends_with("_index");
  return metric;
}

std::string_view topic_name(Topic topic) {
  constexpr std::string_view kNames[] = {"Processor", "Memory",  "Scheduler",
                                         "Storage",   "Network", "Other"};
  return kNames[static_cast<size_t>(topic)];
}

std::span<const char* const> survey_probes() {
  static constexpr auto kNames = [] {
    std::array<const char*, std::size(kProbes)> names{};
    std::ranges::transform(kProbes, names.begin(), &KnownProbe::name);
    return names;
  }();
  return kNames;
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

  const double mhz = figures.clock->mhz;
  if (metric.normalization == kPerMhz) {
    figures.per_mhz = score.value / mhz;
  } else if (metric.normalization == kCycles && score.unit == "ns") {
    figures.cycles = score.value * mhz / 1000;
  } else if (const auto rate = bytes_per_s(score); rate && metric.normalization == kBytesPerCycle) {
    figures.bytes_per_cycle = *rate / (mhz * 1e6);
  }
  return figures;
}

bool is_emulated(const BoardScores& board) {
  return board.description && !board.description->emulator.empty();
}

}  // namespace flame
