#pragma once

// The kinds of row in common/probes/probe_catalogue.h.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

namespace flame::probes {

enum class Topic : uint8_t { kCpu, kMemory, kScheduler, kStorage, kNetwork, kOther };

// Where a probe runs.
enum class Placement : uint8_t {
  kEachClusterThenAll,  // Pinned to one core of each cluster, and then to all cores.
  kEachCluster,
  kUnpinned,                // Once, on all the allowed CPUs, with threads of its own.
  kUnpinnedIfThreadsGiven,  // Without --threads, as kEachClusterThenAll.
};

struct ProbeInfo {
  std::string_view name;
  std::string_view title;
  Topic topic;
  Placement placement;
  std::string_view method;  // How it measures, and what it cannot tell.
  // The reference programs' names belong to their own code and run rules.
  std::string_view program = "flameagent's own probe";
};

// How a figure is set against the clock. Only what the core alone limits grows with it.
enum class Normalization : uint8_t { kNone, kPerMhz, kBytesPerCycle, kCycles };

enum class Better : uint8_t { kUnknown, kHigher, kLower };

enum class MetricRole : uint8_t {
  kPlain,
  kHeadline,     // Stands for its probe in summaries and rankings.
  kDetail,       // Folded away in reports.
  kNoisyDetail,  // Also varies too much to pass or fail a run by.
};

struct MetricInfo {
  std::string_view probe;  // Empty for any, whose title then leads.
  std::string_view name;   // A '#' stands for any number.
  std::string_view title;  // A leading '*' stands for the cache level in the metric's name.
  Normalization normalization;
  Better better;
  MetricRole role = MetricRole::kPlain;
  bool is_index = false;  // Relative to a reference machine.

  bool matches(std::string_view metric) const {
    const size_t hole = name.find('#');
    if (hole == std::string_view::npos) return metric == name;
    const size_t end = std::min(metric.find_first_not_of("0123456789", hole), metric.size());
    return end > hole && metric.starts_with(name.substr(0, hole)) &&
           metric.substr(end) == name.substr(hole + 1);
  }
};

// A parameter that changes what a unit of a probe's scores stands for.
struct WorkSetting {
  std::string_view probe;
  std::string_view name;
  std::string_view usual;  // Goes without saying, and is assumed of a log that does not say.
};

// Nothing where the figure is not normalized, or its unit does not suit.
inline std::optional<double> normalize(Normalization normalization, double value,
                                       std::string_view unit, double mhz) {
  if (normalization == Normalization::kPerMhz) return value / mhz;
  if (normalization == Normalization::kCycles && unit == "ns") return value * mhz / 1000;
  if (normalization != Normalization::kBytesPerCycle) return std::nullopt;
  if (unit == "MB/s") return value * 1e6 / (mhz * 1e6);
  if (unit == "MiB/s") return value * (1 << 20) / (mhz * 1e6);
  return std::nullopt;
}

}  // namespace flame::probes
