#include "agent/stress/thermal_guard.h"

#include <algorithm>

#include "agent/board/facts.h"
#include "agent/board/sensors.h"
#include "agent/os/system.h"

namespace flame::agent::stress {
namespace {

// In millidegrees Celsius.
constexpr int32_t kDefaultLimit = 95'000;
constexpr int32_t kMarginBelowTrip = 5'000;
// Inputs with nothing wired to them tend to read 127 or 128 degrees.
constexpr int32_t kHottestBelievedAtRest = 125'000;

// One wild reading is not heat, and one failed reading is not a lost sensor.
constexpr int kChecksUntilTooHot = 2;
constexpr int kChecksUntilLost = 8;

std::string celsius_text(int32_t millicelsius) {
  const int32_t tenths = std::abs(millicelsius) / 100;
  return (millicelsius < 0 ? "-" : "") + std::to_string(tenths / 10) +
         (tenths % 10 != 0 ? "." + std::to_string(tenths % 10) : "") + " °C";
}

// The lowest trip point at which the kernel shuts down or raises the alarm, or 0. Passive and
// active ones only throttle and start fans, which is what a run is there to show.
int32_t emergency_trip(const std::string& root, const std::string& sensor) {
  int32_t lowest = 0;
  for (const board::SensorFile& zone : board::find_thermal_zones(root)) {
    if (zone.name != sensor) continue;
    const int32_t at = board::lowest_trip(zone, {"critical", "hot"}, kMarginBelowTrip);
    if (at != 0 && (lowest == 0 || at < lowest)) lowest = at;
  }
  return lowest;
}

}  // namespace

ThermalGuard::ThermalGuard(int32_t asked_millicelsius, std::string root, WorkerPool& pool,
                           wire::StressStart& start)
    : root_(std::move(root)), pool_(pool) {
  int32_t hottest = INT32_MIN;
  for (const wire::Temperature& reading : board::read_temperatures(root_)) {
    Sensor sensor{.name = reading.sensor(), .latest = reading.millicelsius()};
    const std::string reads = sensor.name + " reads " + celsius_text(sensor.latest);
    if (sensor.latest < board::kColdestBelieved || sensor.latest > kHottestBelievedAtRest) {
      pool_.note(reads + " at rest, which cannot be right, so it is not watched");
      continue;
    }
    const std::string source = choose_limit(sensor, asked_millicelsius);
    if (sensor.latest >= sensor.limit) {
      throw base::Error(reads + " already, and the limit is " + celsius_text(sensor.limit) + " (" +
                        source + "); let the board cool, or raise --max-temp");
    }
    if (sensor.latest > hottest) {
      hottest = sensor.latest;
      start.set_limit_millicelsius(sensor.limit);
      start.set_limit_source(source);
    }
    if (std::ranges::count(sensors_, sensor.name, &Sensor::name) == 0) sensors_.push_back(sensor);
  }
  if (sensors_.empty() && asked_millicelsius != 0) {
    throw base::Error(
        "the board has no temperature sensor, so --max-temp cannot be kept; leave it out "
        "to run with no limit");
  }
  for (const Sensor& sensor : sensors_) {
    if (sensor.limit == start.limit_millicelsius()) continue;
    pool_.note(sensor.name + " has a limit of its own, " + celsius_text(sensor.limit));
  }
}

std::string ThermalGuard::choose_limit(Sensor& sensor, int32_t asked_millicelsius) {
  const int32_t trip = emergency_trip(root_, sensor.name);
  const std::string trip_text =
      "the kernel's trip point for " + sensor.name + ", " + celsius_text(trip);
  if (asked_millicelsius != 0) {
    sensor.limit = asked_millicelsius;
    if (trip != 0 && sensor.limit >= trip) {
      pool_.note("--max-temp is not below " + trip_text + ", so the board may shut down first");
    }
    return "--max-temp";
  }
  sensor.limit = trip != 0 ? std::min(kDefaultLimit, trip - kMarginBelowTrip) : kDefaultLimit;
  return sensor.limit == kDefaultLimit ? "the default"
                                       : celsius_text(kMarginBelowTrip) + " below " + trip_text;
}

void ThermalGuard::check() {
  if (sensors_.empty()) return;
  const std::vector<wire::Temperature> readings = board::read_temperatures(root_);
  for (Sensor& sensor : sensors_) {
    int32_t hottest = INT32_MIN;  // Of those that share its name.
    for (const wire::Temperature& reading : readings) {
      if (reading.sensor() != sensor.name || reading.millicelsius() > board::kHottestBelieved)
        continue;
      hottest = std::max(hottest, reading.millicelsius());
    }
    if (hottest < board::kColdestBelieved) {
      if (++sensor.checks_missed == kChecksUntilLost) on_lost(sensor);
      continue;
    }
    sensor.latest = hottest;
    sensor.checks_missed = 0;
    sensor.checks_too_hot = hottest >= sensor.limit ? sensor.checks_too_hot + 1 : 0;
    if (sensor.checks_too_hot < kChecksUntilTooHot) continue;
    pool_.end(wire::StressEnd::REASON_TOO_HOT, sensor.name + " reached " + celsius_text(hottest) +
                                                   ", and its limit is " +
                                                   celsius_text(sensor.limit));
  }
}

// A cooler one may just have been powered down, as a graphics core's is.
void ThermalGuard::on_lost(const Sensor& sensor) {
  const std::string text = sensor.name + " stopped giving a believable temperature";
  const bool is_covered = std::ranges::any_of(sensors_, [&](const Sensor& other) {
    return other.checks_missed < kChecksUntilLost && other.latest >= sensor.latest;
  });
  if (is_covered) return pool_.note(text + "; a hotter sensor is still watched");
  pool_.end(wire::StressEnd::REASON_FAILED, text + ", so the limit could no longer be kept");
}

void ThermalGuard::add_temperatures(wire::Conditions& conditions) const {
  for (const Sensor& sensor : sensors_) {
    if (sensor.checks_missed != 0) continue;
    wire::Temperature& temperature = *conditions.add_temperatures();
    temperature.set_sensor(sensor.name);
    temperature.set_millicelsius(sensor.latest);
  }
}

void ThermalGuard::add_cooling(wire::StressReading& reading) const {
  for (const board::SensorFile& device : board::find_cooling_devices(root_)) {
    const int32_t max_state = os::read_number<int32_t>(device.directory + "/max_state").value_or(0);
    if (max_state <= 0) continue;
    wire::Cooling& cooling = *reading.add_cooling();
    cooling.set_type(device.name);
    cooling.set_state(std::max(os::read_number<int32_t>(device.path).value_or(0), 0));
    cooling.set_max_state(max_state);
  }
}

}  // namespace flame::agent::stress
