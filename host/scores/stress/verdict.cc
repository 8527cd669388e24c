#include "host/scores/stress/verdict.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/scores/model/clock_fall.h"
#include "host/support/units.h"

namespace flame::host::scores::stress {
namespace {

constexpr size_t kFewestBelowClaim = 3;
// Measured clocks are good to a few percent.
constexpr double kAgreeingShare = 0.9;

// A load that has verified nothing could not have found a wrong result.
std::string findings_clause(const StressRun& run) {
  std::vector<std::string> idle;
  for (const LoadHistory& load : run.loads) {
    if (load.work_done == 0) idle.push_back(load.rate.name);
  }
  if (idle.empty()) return " with no wrong result";
  return fmt::format(
      ", but the {} load{} verified nothing, so a fault would not have shown; run for longer{}",
      fmt::join(idle, " and "), idle.size() == 1 ? "" : "s",
      std::ranges::count(idle, "memory") != 0 ? ", or lower --memory" : "");
}

std::string ending_sentence(const StressRun& run) {
  const std::string span = support::span_text(run.elapsed_s());
  const std::string planned = support::span_text(run.planned_s);
  switch (run.ending) {
    case Ending::kFinished:
      return fmt::format("Ran for {}{}.", planned, findings_clause(run));
    case Ending::kInterrupted:
      return fmt::format("Interrupted after {} of {}{}.", span, planned, findings_clause(run));
    case Ending::kTooHot:
      return fmt::format("Stopped at the temperature limit after {}: {}.", span, run.ending_text);
    case Ending::kWrongResult:
      return fmt::format("Wrong result after {}: {}.", span, run.ending_text);
    case Ending::kFailed:
      return fmt::format("Failed after {}: {}.", span, run.ending_text);
    case Ending::kBrokeOff:
      break;
  }
  return fmt::format("Aborted after {}: {}.", span, run.ending_text);
}

std::string clock_sentence(const StressRun& run, const ClockHistory& clock) {
  const Series& measured = clock.measured;
  if (const auto fall = find_throttling(run, clock)) {
    return fmt::format("{} throttled from {:.0f} to {:.0f} MHz, starting after {}{}.",
                       measured.name, fall->from_mhz, fall->to_mhz,
                       support::span_text(fall->after_s),
                       fall->celsius ? fmt::format(" at {:.1f} °C", *fall->celsius) : "");
  }
  const double mhz = measured.median();
  if (!can_judge(run, clock)) {
    return fmt::format("{} ran at {:.0f} MHz; {}.", measured.name, mhz,
                       run.is_emulated() ? "that is the emulator's speed, not a clock"
                                         : "the run was too short to show throttling");
  }
  if (mhz < kAgreeingShare * clock.claimed_max_mhz.value_or(0)) {
    return fmt::format("{} held {:.0f} MHz, well below cpufreq's maximum of {:.0f} MHz.",
                       measured.name, mhz, *clock.claimed_max_mhz);
  }
  return fmt::format("{} held {:.0f} MHz.", measured.name, mhz);
}

std::string temperature_sentence(const StressRun& run) {
  const Series* hottest = nullptr;
  for (const Series& sensor : run.sensors) {
    if (sensor.points.empty()) continue;
    if (!hottest || sensor.highest() > hottest->highest()) hottest = &sensor;
  }
  if (!hottest) return "";
  return fmt::format("The hottest sensor, {}, peaked at {:.1f} °C{}.", hottest->name,
                     hottest->highest(),
                     hottest->idle ? fmt::format(", from {:.1f} °C at rest", *hottest->idle) : "");
}

size_t readings_below_claim(const ClockHistory& clock) {
  return std::ranges::count_if(clock.measured.points, [&](const TimedValue& point) {
    return point.value < kAgreeingShare * clock.claimed.at(point.seconds).value_or(0);
  });
}

}  // namespace

bool can_judge(const StressRun& run, const ClockHistory& clock) {
  return !run.is_emulated() && clock.measured.points.size() >= kFewestClockReadings;
}

std::optional<Throttling> find_throttling(const StressRun& run, const ClockHistory& clock) {
  if (!can_judge(run, clock)) return std::nullopt;
  const std::vector<TimedValue>& points = clock.measured.points;
  std::vector<double> mhz(points.size());
  std::ranges::transform(points, mhz.begin(), &TimedValue::value);
  const std::optional<ClockFall> fall = find_clock_fall(mhz);
  if (!fall) return std::nullopt;
  const double after_s = points[fall->first_low_reading].seconds;
  return Throttling{fall->from_mhz, fall->to_mhz, after_s, run.hottest.at(after_s)};
}

std::vector<std::string> stress_verdict(const StressRun& run) {
  std::vector<std::string> sentences{ending_sentence(run)};
  for (const ClockHistory& clock : run.clocks) {
    if (!clock.measured.points.empty()) sentences.push_back(clock_sentence(run, clock));
  }
  if (std::string text = temperature_sentence(run); !text.empty()) {
    sentences.push_back(std::move(text));
  }
  return sentences;
}

std::vector<std::string> stress_warnings(const StressRun& run) {
  std::vector<std::string> warnings;
  if (run.is_emulated()) {
    warnings.push_back("this is an emulator (" + run.board.emulator +
                       "), so its clock and rates are not a board's");
  } else if (!run.board.hypervisor.empty()) {
    warnings.emplace_back("this is a virtual machine, so other guests affect its clock");
  }
  if (!run.limit_celsius) warnings.emplace_back(kNoSensorWarning);
  for (const ClockHistory& clock : run.clocks) {
    const size_t low = readings_below_claim(clock);
    const size_t all = clock.measured.points.size();
    if (!can_judge(run, clock) || low < std::max(kFewestBelowClaim, all / 10)) continue;
    warnings.push_back(
        fmt::format("{} ran well below what cpufreq claimed in {} of {} readings; firmware may be "
                    "throttling without the kernel's knowledge",
                    clock.measured.name, low, all));
  }
  for (const Series& device : run.cooling) {
    const auto first = std::ranges::find_if(device.points, &TimedValue::value);
    if (first == device.points.end()) continue;
    warnings.push_back(
        fmt::format("the kernel's cooling device {} became active after {}, at up to {:.0f}%",
                    device.name, support::span_text(first->seconds), device.highest()));
  }
  warnings.insert(warnings.end(), run.notes.begin(), run.notes.end());
  return warnings;
}

std::string work_text(const LoadHistory& load, double amount) {
  return load.is_bytes() ? support::size_text(amount)
                         : fmt::format("{:.0f} {}", amount, load.unit_name());
}

}  // namespace flame::host::scores::stress
