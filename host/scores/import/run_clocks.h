#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "host/scores/import/bench_run.h"
#include "host/scores/model/scores.h"

namespace flame::host::scores::importer {

// Which clock each figure of a run is divided by: the user's, else the one measured around that
// figure, else cpufreq's, else cpuinfo's.
class RunClocks {
 public:
  RunClocks(const BenchRun& run, const board::BoardDescription& board,
            std::optional<double> user_mhz);

  // Over several clusters, the mean of its threads' clocks.
  std::optional<CpuClock> of_result(const wire::ProbeResult& result) const;
  std::optional<CpuClock> of_cluster(size_t cluster) const;
  std::optional<size_t> cluster_of(uint32_t cpu) const;

  const std::vector<ClusterClock>& clusters() const { return clusters_; }

 private:
  const board::BoardDescription& board_;
  std::optional<double> user_mhz_;
  std::vector<ClusterClock> clusters_;
};

// The readings of one cluster's clock before and after a result, in MHz.
std::vector<double> measured_mhz(const wire::ProbeResult& result, size_t cluster);

// "Cortex-A76 (CPUs 4-7)", or "CPUs 0-7" where they are of several or unknown kinds.
std::string cores_text(const board::BoardDescription& board, std::span<const uint32_t> cpus);

}  // namespace flame::host::scores::importer
