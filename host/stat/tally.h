#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "proto/counting.pb.h"

namespace flame::host::stat {

// One figure from each run that gave one.
struct RunStatistics {
  std::vector<double> values;

  std::optional<double> mean() const;
  // These need two values.
  std::optional<double> standard_deviation() const;
  // The standard error of the mean, as a percentage of the mean.
  std::optional<double> spread_percent() const;
};

struct Count {
  std::string name;
  std::string unit;      // Empty for a plain count.
  RunStatistics series;  // Already scaled. Empty if nothing was counted,
  std::string reason;    // and this says why.
  bool is_supported = true;
  double enabled_ns = 0;
  double running_ns = 0;
  wire::Meaning meaning = wire::MEANING_AS_NAMED;
  // Where it was opened for each CPU: those CPUs, with their parts of the sum of `series`.
  std::map<uint32_t, double> by_cpu;

  bool is_scaled() const { return !series.values.empty() && running_ns < enabled_ns; }
  std::optional<double> counted_percent() const;
};

// What was counted in an interval, a run, or several runs.
struct Tally {
  std::vector<Count> counts;
  RunStatistics elapsed_s;
  RunStatistics user_s;
  RunStatistics system_s;
};

// What happened between two snapshots of a run; an empty `before` is its start. Throws Error if
// they do not fit each other or `start`.
Tally tally_between(const wire::CountingStart& start, const wire::CountingSnapshot& before,
                    const wire::CountingSnapshot& after);

// Throws Error if the run has other counters than the earlier ones.
void add_run(Tally& runs, const Tally& run);

}  // namespace flame::host::stat
