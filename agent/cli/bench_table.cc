#include "agent/cli/bench_table.h"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "agent/bench/runner.h"
#include "common/base/strings.h"
#include "common/probes/probe_catalogue.h"
#include "common/probes/repeats.h"

namespace flame::agent::cli {
namespace {

constexpr double kBusyLoad = 0.1;
constexpr double kClockDrift = 0.05;

constexpr const char* kDisclaimer = R"(
These probes are independent implementations: dhrystone follows version 2.1,
coremark is not EEMBC's benchmark and gives no CoreMark score, and stream is a
variant of the STREAM kernels. whetstone, linpack and nbench follow the programs
of those names, with approximate nbench indices; primes, threads, mutex, memory
and fileio follow sysbench 1.0.
Under an emulator, the figures do not describe a real board.
)";

std::string fixed(double value, int decimals) {
  char text[64];
  std::snprintf(text, sizeof text, "%.*f", decimals, value);
  return text;
}

// About four significant digits.
std::string figure(double value) {
  if (value == std::floor(value) || value >= 1000) return fixed(value, 0);
  if (value > 0 && value < 0.1) return fixed(value, value < 0.001 ? 6 : 5);
  return fixed(value, value >= 100 ? 1 : value >= 10 ? 2 : 3);
}

// The mean over the run's clusters; 0 unless each was measured.
double mean_mhz(const wire::Conditions& conditions) {
  double sum = 0;
  for (const wire::ClockReading& clock : conditions.clocks()) {
    if (clock.mhz() <= 0) return 0;
    sum += clock.mhz() / conditions.clocks_size();
  }
  return sum;
}

// 0 if the run had no single clock.
double run_mhz(const wire::ProbeResult& result) {
  const double before = mean_mhz(result.before());
  const double after = mean_mhz(result.after());
  return before > 0 && after > 0 && result.before().clocks_size() == 1 ? (before + after) / 2 : 0;
}

std::string describe_clocks(const wire::ProbeResult& result) {
  std::string text;
  for (int i = 0; i < std::min(result.before().clocks_size(), result.after().clocks_size()); ++i) {
    const wire::ClockReading& before = result.before().clocks(i);
    const wire::ClockReading& after = result.after().clocks(i);
    if (before.mhz() <= 0 || after.mhz() <= 0) {
      text += "  clock: could not be measured\n";
      continue;
    }
    const bool counted = after.method() == wire::ClockReading::METHOD_CYCLE_COUNTER;
    text += "  clock: " + fixed(before.mhz(), 0) + " MHz before, " + fixed(after.mhz(), 0) +
            " after, by " + (counted ? "cycle counter" : "instruction chain");
    if (after.cpufreq_khz() != 0) text += "; cpufreq says " + fixed(after.cpufreq_khz() / 1e3, 0);
    text += "\n";
    if (std::abs(after.mhz() / before.mhz() - 1) > kClockDrift) {
      text += "  warning: the clock changed during the run\n";
    }
  }
  return text;
}

std::string at_the_clock(const std::string& probe, const wire::Measurement& measurement,
                         double mhz) {
  // In the order of Normalization.
  constexpr const char* kUnits[] = {"", " /MHz", " B/cycle", " cycles"};
  const flame::probes::MetricInfo* metric = flame::probes::find_metric(probe, measurement.metric());
  if (mhz == 0 || metric == nullptr || metric->is_index) return "";
  const auto value =
      flame::probes::normalize(metric->normalization, measurement.value(), measurement.unit(), mhz);
  return value ? figure(*value) + kUnits[static_cast<size_t>(metric->normalization)] : "";
}

std::string row(const wire::ProbeResult& result, const wire::Measurement& measurement) {
  std::string spread;
  if (measurement.repeats_size() > 1)
    spread = "spread " + fixed(100 * flame::probes::spread_of(measurement), 1) + "%";
  if (measurement.unsteady()) spread += " unsteady";
  char text[256];
  std::snprintf(text, sizeof text, "  %-22s %9s %-12s %-14s %s", measurement.metric().c_str(),
                figure(measurement.value()).c_str(), measurement.unit().c_str(),
                at_the_clock(result.probe(), measurement, run_mhz(result)).c_str(), spread.c_str());
  const std::string line = text;
  return line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
}

std::string section(const wire::ProbeResult& result) {
  std::string text = "\n" + result.probe() + " on " +
                     base::describe_cpus({result.cpus().begin(), result.cpus().end()});
  if (result.threads() > 1) text += ", " + std::to_string(result.threads()) + " threads";
  if (!result.error().empty()) return text + ": could not run: " + result.error() + "\n";
  if (!is_valid(result)) {
    text += ": INVALID, so no score\n";
    for (const wire::Check& check : result.checks()) {
      if (check.passed()) continue;
      text += "  " + check.name() + " is " + check.value() + ", not " + check.expected() + "\n";
    }
    return text;
  }
  text += ": valid\n";
  for (const auto& measurement : result.measurements()) text += row(result, measurement);
  text += describe_clocks(result);
  if (result.other_load() > kBusyLoad) {
    text += "  warning: other work took " + fixed(100 * result.other_load(), 0) + "% of the time\n";
  }
  for (const std::string& note : result.notes()) text += "  note: " + note + "\n";
  return text;
}

}  // namespace

bool is_valid(const wire::ProbeResult& result) {
  return result.error().empty() && std::ranges::all_of(result.checks(), &wire::Check::passed);
}

std::string bench_table(const wire::BenchHeader& header,
                        const std::vector<wire::ProbeResult>& results) {
  std::string text = "Built with " + header.compiler() + " and " + header.c_library() + ":\n  " +
                     header.flags() + "\n";
  if (header.quick()) text += "A quick run: too short for figures to publish.\n";
  for (const wire::ProbeResult& result : results) text += section(result);
  return text + kDisclaimer;
}

}  // namespace flame::agent::cli
