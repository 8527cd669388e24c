#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "host/board/description.h"

namespace flame::wire {
enum Caveat : int;
}

namespace flame::host::scores {

// The one model of benchmark results: .bench files and other programs' logs are read into it, and
// reports read only this. Its text is valid UTF-8, and untrusted.

using NamedValues = std::vector<std::pair<std::string, std::string>>;

enum class ClockSource : uint8_t { kMeasured, kCpufreq, kCpuinfo, kUser };

struct CpuClock {
  double mhz = 0;
  ClockSource source = ClockSource::kMeasured;
};

struct Score {
  std::string probe;   // "dhrystone", whether ours or the reference program
  std::string metric;  // "dmips"
  double value = 0;    // In `unit`; not to be shown as a score unless valid.
  std::string unit;
  uint32_t threads = 1;
  std::string cores;  // Where it ran, in words; empty if unknown.
  // That this score ran at, where that is known apart from the board's. With threads on clusters of
  // different speeds it is their mean.
  std::optional<CpuClock> clock;
  std::optional<double> claimed;  // What the kernel says, for a figure such as a cache size.
  std::optional<double> spread;   // Interquartile range / median, over the repeats
  std::string invalid_reason;     // Empty for a valid score.
  NamedValues checks;
  NamedValues parameters;
  std::vector<std::string> notes;
  std::string program;     // What measured it, as it may be named in a report.
  bool own_probe = false;  // Measured by the agent, not read from a reference program's log.
  std::string compiler;
  std::string flags;
  wire::Caveat caveat{};
  bool scaled_down = false;  // Slow storage got as many files as time allowed.

  bool valid() const { return invalid_reason.empty(); }
};

// A load's latency by footprint, on one core.
struct LatencyCurve {
  std::string cores;
  std::optional<CpuClock> clock;
  std::vector<double> footprint_bytes;
  std::vector<double> latency_ns;
};

// A metric in each second of its run.
struct RateCurve {
  std::string probe;
  std::string metric;
  std::string unit;
  std::vector<double> seconds;
  std::vector<double> values;
};

// One cluster's clock, as claimed and as found.
struct ClusterClock {
  std::string cores;
  std::optional<double> measured_mhz;
  std::string method;  // Of measuring, in words.
  std::optional<CpuClock> claimed;
};

// One run of one board.
struct BoardScores {
  std::string name;
  std::optional<board::BoardDescription> description;
  std::optional<int64_t> start_unix_s;
  bool quick = false;
  std::optional<CpuClock> clock;  // Of the fastest cluster.
  std::vector<ClusterClock> cluster_clocks;
  std::vector<Score> scores;  // For each metric, one core of the fastest cluster comes first.
  std::vector<LatencyCurve> curves;
  std::vector<std::string> warnings;
  std::vector<std::string> doubts;  // The gravest warnings, in a few plain words each.
  std::vector<RateCurve> rate_curves;
  std::vector<std::string> probes;  // Those that it was to run; empty for logs.
  size_t input = 0;                 // Which file, or directory of logs, it came from.
  std::string own_name;             // Before boards of one name were told apart.
  bool was_busy = false;            // Other work lowered some scores.
};

}  // namespace flame::host::scores
