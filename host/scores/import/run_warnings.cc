#include "host/scores/import/run_warnings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "common/probes/probe_catalogue.h"
#include "host/scores/model/clock_fall.h"

namespace flame::host::scores::importer {
namespace {

// Two readings of a steady clock agree within about 1%.
constexpr double kClockTolerance = 0.05;
constexpr double kBusyShare = 0.10;
// The kernel counts idle time in ticks, which says little of a program that ends sooner.
constexpr double kShortestJudgedProgramS = 0.5;
// Beyond jitter, and enough to make the mean of two readings a poor divisor.
constexpr double kClockShift = 0.15;

using Warnings = std::vector<std::string>;

bool differ(double mhz, double other_mhz, double tolerance = kClockTolerance) {
  return std::abs(mhz - other_mhz) > tolerance * std::max(mhz, other_mhz);
}

void check_claim(const board::ClusterDescription& cluster, const ClusterClock& clock,
                 const std::optional<CpuClock>& used, Warnings& warnings) {
  const bool by_user = used && used->source == ClockSource::kUser;
  if (!clock.measured_mhz) {
    if (used && !by_user) {
      warnings.push_back(
          fmt::format("the clock of {} was not measured, so its claim of {:.0f} MHz "
                      "is used; --mhz overrides it",
                      clock.cores, used->mhz));
    }
    return;
  }
  const std::pair<const char*, std::optional<double>> claims[] = {
      {"cpufreq", cluster.cpufreq_max_mhz},
      {"cpuinfo", cluster.cpuinfo_mhz},
      {"--mhz", by_user ? std::optional(used->mhz) : std::nullopt}};
  for (const auto& [source, mhz] : claims) {
    if (!mhz || !differ(*mhz, *clock.measured_mhz)) continue;
    warnings.push_back(
        fmt::format("{} ran at {:.0f} MHz, but {} says {:.0f}; figures per MHz use {}", clock.cores,
                    *clock.measured_mhz, source, *mhz, by_user ? "--mhz" : "the measured clock"));
  }
}

std::string hottest_text(const BenchRun& run) {
  std::optional<int32_t> hottest;
  for (const wire::ProbeResult& result : run.results) {
    for (const wire::Temperature& sensor : result.after().temperatures()) {
      hottest = std::max(hottest, std::optional(sensor.millicelsius()));
    }
  }
  return hottest ? fmt::format(", at up to {:.0f} °C", *hottest / 1000.0) : "";
}

// Returns whether it fell. A chip may clock one busy core higher than several, so readings are set
// only against those of as many cores.
bool check_fall(const BenchRun& run, const board::BoardDescription& board, size_t cluster,
                const ClusterClock& clock, Warnings& warnings) {
  struct Readings {
    std::vector<double> mhz;
    std::vector<const wire::ProbeResult*> around;
  };
  std::map<int, Readings> by_busy_cores;
  for (const wire::ProbeResult& result : run.results) {
    Readings& readings = by_busy_cores[result.cpus_size()];
    std::ranges::copy(measured_mhz(result, cluster), std::back_inserter(readings.mhz));
    readings.around.resize(readings.mhz.size(), &result);
  }
  for (const auto& [cores, readings] : by_busy_cores) {
    const std::optional<ClockFall> fall = find_clock_fall(readings.mhz);
    if (!fall) continue;
    warnings.push_back(
        fmt::format("the clock of {} fell from {:.0f} to {:.0f} MHz, starting around {}{}, {}",
                    clock.cores, fall->from_mhz, fall->to_mhz,
                    readings.around[fall->first_low_reading]->probe(), hottest_text(run),
                    board.hypervisor.empty()
                        ? "so the board may be throttling; cool it, or use the performance governor"
                        : "which other guests can cause in a virtual machine"));
    return true;
  }
  return false;
}

// Two readings cannot tell the cause, but a figure is divided by their mean.
void check_shifts(const BenchRun& run, size_t cluster, const ClusterClock& clock,
                  Warnings& warnings) {
  for (const wire::ProbeResult& result : run.results) {
    const std::vector<double> mhz = measured_mhz(result, cluster);
    if (mhz.size() != 2 || !differ(mhz[0], mhz[1], kClockShift)) continue;
    warnings.push_back(
        fmt::format("the clock of {} read {:.0f} MHz before {} and {:.0f} after it, so its figures "
                    "per MHz are uncertain",
                    clock.cores, mhz[0], result.probe(), mhz[1]));
    return;
  }
}

void check_load(const BenchRun& run, BoardScores& scores) {
  std::set<std::string> probes;
  double most = 0;
  for (const wire::ProbeResult& result : run.results) {
    // The kernel's own threads and interrupts do part of these probes' work.
    const probes::ProbeInfo* probe = probes::find_probe(result.probe());
    if (probe &&
        (probe->topic == probes::Topic::kStorage || probe->topic == probes::Topic::kNetwork))
      continue;
    if (result.has_program() && result.program().elapsed_s() < kShortestJudgedProgramS) continue;
    if (result.other_load() > kBusyShare) probes.insert(result.probe());
    most = std::max(most, result.other_load());
  }
  if (probes.empty()) return;
  scores.was_busy = true;
  scores.warnings.push_back(
      fmt::format("the board was busy: other work took up to {:.0f}% of the cores "
                  "during {}, so those scores are too low; stop it and run again",
                  100 * most, fmt::join(probes, ", ")));
}

void check_completion(const BenchRun& run, Warnings& warnings) {
  std::vector<std::string> missing(run.header.probes().begin(), run.header.probes().end());
  for (const wire::ProbeResult& result : run.results) {
    std::erase(missing, result.probe());
    // Of a program that started, read_program_run says more.
    if (!result.error().empty() && !result.has_program()) {
      warnings.push_back(fmt::format("{} could not run: {}", result.probe(), result.error()));
    }
    for (const std::string& omission : result.omissions()) {
      warnings.push_back(result.probe() + ": " + omission);
    }
  }
  const std::string left_out =
      missing.empty() ? "" : fmt::format(" (not {})", fmt::join(missing, ", "));
  if (run.damaged) {
    warnings.push_back("the file is damaged, so some results are left out; copy it again");
  } else if (!run.end || run.end->interrupted()) {
    warnings.push_back(fmt::format("the run {}; what had finished is shown{}",
                                   run.end ? "was interrupted" : "broke off", left_out));
  }
}

}  // namespace

void add_run_warnings(const BenchRun& run, const board::BoardDescription& board,
                      const RunClocks& clocks, BoardScores& scores) {
  Warnings& warnings = scores.warnings;
  if (!board.emulator.empty()) {
    warnings.push_back(fmt::format(
        "this is an emulator ({}); its scores and its clock are not a board's", board.emulator));
  }
  // Sums up whatever has been added since the last call.
  auto sum_up = [&, said = warnings.size()](const char* doubt) mutable {
    const bool is_new = std::exchange(said, warnings.size()) < warnings.size();
    if (is_new && std::ranges::count(scores.doubts, doubt) == 0) scores.doubts.emplace_back(doubt);
  };
  check_completion(run, warnings);
  sum_up(kMissingResults);
  for (size_t index = 0; index < board.clusters.size() && !run.results.empty(); ++index) {
    const ClusterClock& clock = clocks.clusters()[index];
    check_claim(board.clusters[index], clock, clocks.of_cluster(index), warnings);
    sum_up(clock.measured_mhz ? "the clock is not the one claimed" : "the clock was not measured");
    if (!board.emulator.empty()) continue;
    const bool fell = check_fall(run, board, index, clock, warnings);
    if (!fell) check_shifts(run, index, clock, warnings);
    sum_up(fell ? "the clock fell during the run" : "the clock changed around a benchmark");
  }
  check_load(run, scores);
  sum_up("other work was running, so some scores are too low");
}

}  // namespace flame::host::scores::importer
