#include "agent/stress/thermal_guard.h"

#include <algorithm>

#include "agent/board/sensors.h"
#include "agent/os/system.h"

namespace flame::agent::stress {
namespace {

// In millidegrees Celsius.
constexpr int32_t kDefaultLimit = 95'000;
constexpr int32_t kMarginBelowTrip = 5'000;
// To show throttling, a limit is up to so far above the passive trip point,
constexpr int32_t kRoomAbovePassive = 5'000;
// as long as this much remains below the critical one.
constexpr int32_t kLeastMarginBelowTrip = 2'000;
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

// In millidegrees, or 0 where the sensor has none.
struct Trips {
  int32_t passive = 0;   // The kernel begins to throttle, which is what a run is there to show.
  int32_t critical = 0;  // The kernel or the chip shuts down, or raises the alarm.
};

Trips trips_of(const board::SensorFile& sensor) {
  constexpr std::string_view kHwmonInput = "_input";
  if (!sensor.path.ends_with(kHwmonInput)) {
    return {board::lowest_trip(sensor, {"passive"}, 0),
            board::lowest_trip(sensor, {"critical", "hot"}, kMarginBelowTrip)};
  }
  const std::string stem = sensor.path.substr(0, sensor.path.size() - kHwmonInput.size());
  for (const char* suffix : {"_crit", "_emergency"}) {
    // One that is not set reads as zero or below.
    const int32_t at = os::read_number<int32_t>(stem + suffix).value_or(0);
    if (at > kMarginBelowTrip) return {.critical = at};
  }
  return {};
}

// Drivers give absolute zero or below for a sensor that is not there.
constexpr int32_t kNoReading = -273'000;

int32_t read_sensor(const std::string& path) {
  return os::read_number<int32_t>(path).value_or(kNoReading);
}

}  // namespace

ThermalGuard::ThermalGuard(int32_t asked_millicelsius, std::string root, WorkerPool& pool,
                           wire::StressStart& start)
    : root_(std::move(root)), pool_(pool) {
  int32_t hottest = INT32_MIN;
  for (const board::SensorFile& file : board::find_temperature_sensors(root_)) {
    Sensor sensor{.name = file.name, .path = file.path, .latest = read_sensor(file.path)};
    if (sensor.latest <= kNoReading) continue;
    // Inputs without a label all have their chip's name, but each has its own limit.
    for (int number = 2; std::ranges::count(sensors_, sensor.name, &Sensor::name) != 0; ++number) {
      sensor.name = file.name + " #" + std::to_string(number);
    }
    const std::string reads = sensor.name + " reads " + celsius_text(sensor.latest);
    if (sensor.latest < board::kColdestBelieved || sensor.latest > kHottestBelievedAtRest) {
      pool_.note(reads + " at rest, which cannot be right, so it is not watched");
      continue;
    }
    const std::string source = choose_limit(sensor, file, asked_millicelsius);
    if (sensor.latest >= sensor.limit) {
      throw base::Error(reads + " already, and the limit is " + celsius_text(sensor.limit) + " (" +
                        source + "); let the board cool, or raise --max-temp");
    }
    if (sensor.latest > hottest) {
      hottest = sensor.latest;
      start.set_limit_millicelsius(sensor.limit);
      start.set_limit_source(source);
    }
    sensors_.push_back(sensor);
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

std::string ThermalGuard::choose_limit(Sensor& sensor, const board::SensorFile& file,
                                       int32_t asked_millicelsius) {
  const auto [passive, critical] = trips_of(file);
  const std::string critical_text =
      "the critical temperature of " + sensor.name + ", " + celsius_text(critical);
  if (asked_millicelsius != 0) {
    sensor.limit = asked_millicelsius;
    if (critical != 0 && sensor.limit >= critical) {
      pool_.note("--max-temp is not below " + critical_text + ", so the board may shut down first");
    }
    return "--max-temp";
  }
  sensor.limit =
      critical != 0 ? std::min(kDefaultLimit, critical - kMarginBelowTrip) : kDefaultLimit;
  // An i.MX6 or i.MX7 throttles only from 5 degrees below the critical trip point.
  const int32_t room = std::min(kRoomAbovePassive, (critical - passive) / 2);
  if (passive != 0 && critical <= board::kHottestBelieved && room >= kLeastMarginBelowTrip &&
      passive + room > sensor.limit) {
    sensor.limit = passive + room;
    return "above " + celsius_text(passive) + ", where the kernel throttles, and below " +
           critical_text;
  }
  std::string source = sensor.limit == kDefaultLimit
                           ? "the default"
                           : celsius_text(kMarginBelowTrip) + " below " + critical_text;
  if (passive >= sensor.limit)
    source += "; the kernel throttles only from " + celsius_text(passive);
  return source;
}

void ThermalGuard::check() {
  for (Sensor& sensor : sensors_) {
    const int32_t reading = read_sensor(sensor.path);
    if (reading < board::kColdestBelieved || reading > board::kHottestBelieved) {
      if (++sensor.checks_missed == kChecksUntilLost) on_lost(sensor);
      continue;
    }
    sensor.latest = reading;
    sensor.checks_missed = 0;
    sensor.checks_too_hot = reading >= sensor.limit ? sensor.checks_too_hot + 1 : 0;
    if (sensor.checks_too_hot < kChecksUntilTooHot) continue;
    pool_.end(wire::StressEnd::REASON_TOO_HOT, sensor.name + " reached " + celsius_text(reading) +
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
