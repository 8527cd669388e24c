#include "host/scores/import/run_clocks.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "common/base/strings.h"

namespace flame::host::scores::importer {
namespace {

template <typename Visit>
void for_each_reading(const wire::ProbeResult& result, size_t cluster, const Visit& visit) {
  for (const wire::Conditions* moment : {&result.before(), &result.after()}) {
    for (const wire::ClockReading& reading : moment->clocks()) {
      if (reading.cluster() == cluster && std::isnormal(reading.mhz()) && reading.mhz() > 0) {
        visit(reading);
      }
    }
  }
}

ClusterClock summarize(const BenchRun& run, const board::BoardDescription& board, size_t index) {
  const board::ClusterDescription& cluster = board.clusters[index];
  ClusterClock clock{.cores = cores_text(board, cluster.cpus)};
  if (cluster.cpufreq_max_mhz) {
    clock.claimed = {*cluster.cpufreq_max_mhz, ClockSource::kCpufreq};
  } else if (cluster.cpuinfo_mhz) {
    clock.claimed = {*cluster.cpuinfo_mhz, ClockSource::kCpuinfo};
  }

  std::vector<double> readings;
  for (const wire::ProbeResult& result : run.results) {
    for_each_reading(result, index, [&](const wire::ClockReading& reading) {
      readings.push_back(reading.mhz());
      clock.method = reading.method() == wire::ClockReading::METHOD_CYCLE_COUNTER
                         ? "cycle counter"
                         : "dependent instructions";
    });
  }
  std::ranges::sort(readings);
  if (!readings.empty()) clock.measured_mhz = readings[readings.size() / 2];
  return clock;
}

}  // namespace

std::vector<double> measured_mhz(const wire::ProbeResult& result, size_t cluster) {
  std::vector<double> readings;
  for_each_reading(result, cluster,
                   [&](const auto& reading) { readings.push_back(reading.mhz()); });
  return readings;
}

std::string cores_text(const board::BoardDescription& board, std::span<const uint32_t> cpus) {
  std::set<std::string> kinds;
  for (const board::ClusterDescription& cluster : board.clusters) {
    if (std::ranges::find_first_of(cluster.cpus, cpus) != cluster.cpus.end()) {
      kinds.insert(cluster.core);
    }
  }
  std::string list = base::describe_cpus({cpus.begin(), cpus.end()});
  if (kinds.size() != 1 || kinds.begin()->empty()) return list;
  return fmt::format("{} ({})", *kinds.begin(), list);
}

RunClocks::RunClocks(const BenchRun& run, const board::BoardDescription& board,
                     std::optional<double> user_mhz)
    : board_(board), user_mhz_(user_mhz) {
  for (size_t index = 0; index < board.clusters.size(); ++index) {
    clusters_.push_back(summarize(run, board, index));
  }
}

std::optional<size_t> RunClocks::cluster_of(uint32_t cpu) const {
  for (size_t index = 0; index < board_.clusters.size(); ++index) {
    if (std::ranges::count(board_.clusters[index].cpus, cpu) > 0) return index;
  }
  return std::nullopt;
}

std::optional<CpuClock> RunClocks::of_cluster(size_t cluster) const {
  if (user_mhz_) return CpuClock{*user_mhz_, ClockSource::kUser};
  const ClusterClock& clock = clusters_[cluster];
  return clock.measured_mhz ? CpuClock{*clock.measured_mhz, ClockSource::kMeasured} : clock.claimed;
}

std::optional<CpuClock> RunClocks::of_result(const wire::ProbeResult& result) const {
  if (user_mhz_) return CpuClock{*user_mhz_, ClockSource::kUser};
  if (result.cpus().empty()) return std::nullopt;
  CpuClock mean;
  for (const uint32_t cpu : result.cpus()) {
    const std::optional<size_t> cluster = cluster_of(cpu);
    std::optional<CpuClock> clock = cluster ? of_cluster(*cluster) : std::nullopt;
    if (!clock) return std::nullopt;
    if (const std::vector<double> around = measured_mhz(result, *cluster); !around.empty()) {
      clock->mhz = std::reduce(around.begin(), around.end()) / static_cast<double>(around.size());
    }
    mean.mhz += clock->mhz / result.cpus_size();
    mean.source = std::max(mean.source, clock->source);  // The least trusted of them.
  }
  return mean;
}

}  // namespace flame::host::scores::importer
