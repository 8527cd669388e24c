#include "host/profiling/tracks/busy_clocks.h"

#include <algorithm>
#include <unordered_map>

namespace flame::host::tracks {
namespace {

// schedutil aims for a load of 80%.
constexpr int32_t kBusyPercent = 90;
constexpr int32_t kPercentAtLimit = 50;
constexpr double kSteadyShare = 0.95;
constexpr size_t kMostClusters = 16;

struct CpuUse {
  const model::Track* load = nullptr;
  std::vector<bool> ran_target;  // For each of its readings: since the one before.
  bool ever_ran_target = false;

  // 0 unless the target had a part in it.
  int32_t load_up_to(size_t reading) const {
    const bool ran =
        reading >= load->first && reading < load->end() && ran_target[reading - load->first];
    return ran ? load->covering(reading).value_or(0) : 0;
  }
};

using CpuUses = std::unordered_map<uint32_t, CpuUse>;

CpuUses find_cpu_uses(const model::Profile& profile) {
  const std::vector<uint64_t>& times = profile.tracks->time_ns;
  CpuUses uses;
  for (const model::Track& track : profile.tracks->tracks) {
    if (track.kind != model::TrackKind::kCpuLoad || track.cpus.size() != 1) continue;
    uses.try_emplace(track.cpus[0], CpuUse{&track, std::vector<bool>(track.values.size())});
  }
  for (const model::Measure& measure : profile.measures) {
    if (measure.kind != model::MeasureKind::kEvent) continue;
    size_t reading = 0;
    for (size_t row = 0; row < measure.size(); ++row) {
      const uint64_t time_ns = measure.time_ns[row];
      const bool is_same = reading > 0 && reading < times.size() && times[reading - 1] < time_ns &&
                           time_ns <= times[reading];
      if (!is_same) reading = std::ranges::lower_bound(times, time_ns) - times.begin();
      const auto found = uses.find(measure.cpu[row]);
      if (found == uses.end()) continue;
      CpuUse& use = found->second;
      use.ever_ran_target = true;
      if (reading < use.load->first || reading >= use.load->end()) continue;
      use.ran_target[reading - use.load->first] = true;
    }
  }
  return uses;
}

void add_points(const model::BoardTracks& board, const CpuUses& uses, BusyClock& cluster) {
  std::vector<const CpuUse*> cpus;
  for (const auto& [cpu, use] : uses) {
    if (use.ever_ran_target && std::ranges::count(cluster.clock->cpus, cpu) != 0)
      cpus.push_back(&use);
  }
  cluster.ran_target = !cpus.empty();
  // The clock is that of one moment, so the CPUs must be busy on both sides of it.
  for (size_t i = cluster.clock->first; i < cluster.clock->end() && i + 1 < board.time_ns.size();
       ++i) {
    const std::optional<int32_t> mhz = cluster.clock->at(i);
    if (!mhz || *mhz == 0 || board.since_ns(i + 1) != board.time_ns[i]) continue;
    const bool is_at_limit = cluster.limit && *mhz >= cluster.limit->at(i).value_or(INT32_MAX);
    const auto is_busy_up_to = [&](size_t reading) {
      int32_t sum = 0;
      for (const CpuUse* cpu : cpus) {
        const int32_t load = cpu->load_up_to(reading);
        sum += load;
        if (load >= kBusyPercent || (is_at_limit && sum >= kPercentAtLimit)) return true;
      }
      return false;
    };
    if (is_busy_up_to(i) && is_busy_up_to(i + 1)) cluster.points.push_back({i, *mhz});
  }
}

}  // namespace

std::vector<BusyClock> busy_clocks(const model::Profile& profile) {
  std::vector<BusyClock> clusters;
  if (!profile.tracks) return clusters;
  for (const model::Track& track : profile.tracks->tracks) {
    if (track.kind != model::TrackKind::kClock || clusters.size() == kMostClusters) continue;
    clusters.push_back({.clock = &track});
    for (const model::Track& other : profile.tracks->tracks) {
      if (other.kind != model::TrackKind::kClockLimit || other.cpus != track.cpus) continue;
      if (other.first == track.first) clusters.back().limit = &other;
    }
  }
  if (clusters.empty()) return clusters;
  const CpuUses uses = find_cpu_uses(profile);
  for (BusyClock& cluster : clusters) add_points(*profile.tracks, uses, cluster);
  return clusters;
}

std::optional<double> target_clock_mhz(const model::Profile& profile) {
  double sum = 0;
  size_t points = 0;
  int32_t least = INT32_MAX;
  int32_t most = 0;
  for (const BusyClock& cluster : busy_clocks(profile)) {
    for (const BusyClock::Point& point : cluster.points) sum += point.mhz;
    points += cluster.points.size();
    if (const auto range = model::range_of(*cluster.clock); range && cluster.ran_target) {
      least = std::min(least, range->least);
      most = std::max(most, range->most);
    }
  }
  if (points > 0) return sum / static_cast<double>(points);
  return most > 0 && least >= kSteadyShare * most ? std::optional<double>(most) : std::nullopt;
}

}  // namespace flame::host::tracks
