#include "host/scores/stress/stress_run.h"

#include <algorithm>
#include <map>

#include "common/base/strings.h"
#include "host/scores/stress/verdict.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::scores::stress {
namespace {

// Bounds on what a board can make the host keep.
constexpr size_t kMostSeries = 128;
constexpr size_t kMostNotes = 100;
constexpr size_t kMostTextBytes = 4096;
// A rate over less would be noise.
constexpr double kShortestRateS = 0.5;

std::string kept_text(std::string_view text) {
  return support::valid_utf8(text.substr(0, kMostTextBytes));
}

Series* series_named(std::vector<Series>& all, const std::string& name) {
  const auto found = std::ranges::find(all, name, &Series::name);
  if (found != all.end()) return &*found;
  return all.size() < kMostSeries ? &all.emplace_back(Series{name}) : nullptr;
}

// With no time, the value is the one at rest.
void put(Series* series, std::optional<double> seconds, double value) {
  if (!series) return;
  if (!seconds) {
    series->idle = value;
  } else if (!series->at(*seconds)) {
    series->points.push_back({*seconds, value});
  }
}

void add_conditions(StressRun& run, const wire::Conditions& conditions,
                    std::optional<double> seconds) {
  for (const wire::ClockReading& clock : conditions.clocks()) {
    if (clock.cluster() >= run.clocks.size()) continue;
    ClockHistory& cluster = run.clocks[clock.cluster()];
    if (clock.mhz() > 0 && clock.mhz() < 1e6) put(&cluster.measured, seconds, clock.mhz());
    if (clock.cpufreq_khz() != 0) put(&cluster.claimed, seconds, clock.cpufreq_khz() / 1e3);
  }
  std::optional<double> hottest;
  for (const wire::Temperature& temperature : conditions.temperatures()) {
    const double celsius = temperature.millicelsius() / 1e3;
    put(series_named(run.sensors, kept_text(temperature.sensor())), seconds, celsius);
    hottest = std::max(hottest.value_or(celsius), celsius);
  }
  if (hottest) put(&run.hottest, seconds, *hottest);
}

void add_notes(StressRun& run, const google::protobuf::RepeatedPtrField<std::string>& notes,
               const std::string& when) {
  for (const std::string& note : notes) {
    if (run.notes.size() < kMostNotes) run.notes.push_back(when + kept_text(note));
  }
}

void add_work(LoadHistory& load, double seconds, uint64_t work_done) {
  load.work_done = std::max(load.work_done, work_done);
  const double interval_s = seconds - load.counted_until_s;
  if (interval_s < kShortestRateS) return;
  put(&load.rate, seconds, (load.work_done - load.counted_work) / interval_s);
  load.counted_until_s = seconds;
  load.counted_work = load.work_done;
}

}  // namespace

std::optional<double> Series::at(double seconds) const {
  const auto found = std::ranges::lower_bound(points, seconds, {}, &TimedValue::seconds);
  if (found == points.end() || found->seconds != seconds) return std::nullopt;
  return found->value;
}

double Series::lowest() const {
  return std::ranges::min(points, {}, &TimedValue::value).value;
}

double Series::highest() const {
  return std::ranges::max(points, {}, &TimedValue::value).value;
}

double Series::median() const {
  std::vector<TimedValue> ordered = points;
  const auto middle = ordered.begin() + std::ssize(ordered) / 2;
  std::ranges::nth_element(ordered, middle, {}, &TimedValue::value);
  return middle->value;
}

std::string LoadHistory::unit_name() const {
  if (is_bytes()) return "bytes";
  return unit == wire::StressLoad::UNIT_PROCESSES ? "processes" : "rounds";
}

StressRun::StressRun(const wire::StressStart& start, const std::string& board_address)
    : board(board::describe_board(start.board())),
      name(board.hostname.empty() ? support::valid_utf8(board_address) : board.hostname),
      agent_version(support::valid_utf8(start.agent_version())),
      start_unix_s(start.start_unix_s()),
      planned_s(start.duration_ms() / 1e3),
      limit_source(support::valid_utf8(start.limit_source())) {
  if (start.limit_millicelsius() != 0) limit_celsius = start.limit_millicelsius() / 1e3;
  for (const board::ClusterDescription& cluster : board.clusters) {
    ClockHistory& clock = clocks.emplace_back();
    clock.measured.name = base::describe_cpus(cluster.cpus);
    clock.claimed.name = clock.measured.name + ", as cpufreq claims";
    clock.claimed_max_mhz = cluster.cpufreq_max_mhz;
  }
  for (const wire::StressLoad& load : start.loads()) {
    if (loads.size() == kMostSeries) break;
    loads.push_back(
        {{kept_text(load.name())}, load.unit(), kept_text(load.description()), load.workers()});
  }
  add_conditions(*this, start.idle(), std::nullopt);
  add_notes(*this, start.notes(), "");
}

void StressRun::add(const wire::StressReading& reading) {
  const double seconds = reading.elapsed_ms() / 1e3;
  add_notes(*this, reading.notes(), "at " + support::span_text(seconds) + ", ");
  if (!times_s.empty() && seconds <= times_s.back()) return;
  times_s.push_back(seconds);
  add_conditions(*this, reading.conditions(), seconds);
  for (int i = 0; i < reading.work_done_size() && i < std::ssize(loads); ++i) {
    add_work(loads[i], seconds, reading.work_done(i));
  }
  // A PC has a device of one type for each CPU.
  std::map<std::string, double> busiest;
  for (const wire::Cooling& device : reading.cooling()) {
    if (device.max_state() == 0) continue;
    double& percent = busiest[kept_text(device.type())];
    percent = std::clamp(100.0 * device.state() / device.max_state(), percent, 100.0);
  }
  for (const auto& [type, percent] : busiest) put(series_named(cooling, type), seconds, percent);
}

void StressRun::finish(const wire::StressEnd& end, bool was_interrupted) {
  ending_text = support::valid_utf8(end.text());
  switch (end.reason()) {
    case wire::StressEnd::REASON_DURATION:
      ending = Ending::kFinished;
      break;
    case wire::StressEnd::REASON_STOPPED:
      ending = was_interrupted ? Ending::kInterrupted : Ending::kBrokeOff;
      if (!was_interrupted) ending_text = "the agent was told to end";
      break;
    case wire::StressEnd::REASON_TOO_HOT:
      ending = Ending::kTooHot;
      break;
    case wire::StressEnd::REASON_WRONG_RESULT:
      ending = Ending::kWrongResult;
      break;
    default:
      ending = Ending::kFailed;
  }
}

}  // namespace flame::host::scores::stress
