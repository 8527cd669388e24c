#include "agent/record/tracks/sensor.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "agent/board/facts.h"
#include "agent/board/sensors.h"
#include "agent/os/system.h"
#include "agent/record/tracks/polled_file.h"
#include "common/base/strings.h"

namespace flame::agent::tracks {
namespace {

using wire::Track;

constexpr size_t kMostSensors = 128;
// Besides the clocks. If there are more, they take turns.
constexpr size_t kSensorsInReading = 12;

// A question goes to the device itself, and keeps it out of its power-saving states.
constexpr std::array<std::string_view, 6> kWokenByReading{"nvme*", "iwlwifi*", "ath1*",
                                                          "mt7*",  "amdgpu*",  "nouveau*"};

bool is_readable(const std::string& path) {
  return ::access(path.c_str(), R_OK) == 0;
}

Value divided(Value value, int64_t divisor) {
  if (!value) return std::nullopt;
  return *value / divisor + *value % divisor * 2 / divisor;
}

// The first of `files` that gives a clock, of whichever CPU is chosen.
class ClockReader {
 public:
  ClockReader(std::string root, std::vector<const char*> names,
              std::shared_ptr<const std::atomic<uint32_t>> cpu)
      : root_(std::move(root)), names_(std::move(names)), cpu_(std::move(cpu)) {}

  Value read_mhz() {
    if (const uint32_t cpu = *cpu_; std::exchange(open_cpu_, cpu) != cpu) {
      files_.clear();
      for (const char* name : names_) files_.emplace_back(board::cpu_directory(root_, cpu) + name);
    }
    for (PolledFile& file : files_) {
      if (const Value khz = file.read_number(); khz > 0) return divided(khz, 1000);
    }
    return std::nullopt;
  }

 private:
  std::string root_;
  std::vector<const char*> names_;
  std::shared_ptr<const std::atomic<uint32_t>> cpu_;
  uint32_t open_cpu_ = UINT32_MAX;
  std::vector<PolledFile> files_;
};

class SensorFinder {
 public:
  explicit SensorFinder(std::string root) : root_(std::move(root)) {}

  std::vector<Sensor> find() && {
    const wire::BoardFacts facts = board::read_facts_without_sensors(root_);
    for (const wire::ClusterFacts& cluster : facts.clusters()) add_clocks(cluster);
    const size_t clocks = sensors_.size();
    add_flags();
    add_cooling();
    add_temperatures();
    add_power();
    sensors_.resize(std::min(sensors_.size(), kMostSensors));
    for (size_t i = clocks; i < sensors_.size(); ++i) {
      sensors_[i].track.set_skipped((sensors_.size() - clocks - 1) / kSensorsInReading);
    }
    return std::move(sensors_);
  }

 private:
  void add_clocks(const wire::ClusterFacts& cluster) {
    const std::string directory = board::cpu_directory(root_, cluster.cpus(0));
    const std::string related = os::read_first_line(directory + "/cpufreq/related_cpus");
    const bool is_shared = std::ssize(base::split(related, " ")) >= cluster.cpus_size();
    const auto cpu = std::make_shared<std::atomic<uint32_t>>(cluster.cpus(0));
    const auto add_clock = [&](Track::Kind kind, std::vector<const char*> names) {
      std::erase_if(names, [&](const char* name) { return !is_readable(directory + name); });
      if (names.empty()) return;
      Track track = make_track(kind, static_cast<int64_t>((cluster.max_khz() + 500) / 1000));
      *track.mutable_cpus() = cluster.cpus();
      const auto reader = std::make_shared<ClockReader>(root_, std::move(names), cpu);
      sensors_.push_back({std::move(track), directory, [reader] { return reader->read_mhz(); },
                          is_shared ? nullptr : cpu});
    };
    add_clock(Track::KIND_CLOCK, {board::kClockFiles.begin(), board::kClockFiles.end()});
    add_clock(Track::KIND_CLOCK_LIMIT, {"/cpufreq/scaling_max_freq"});
  }

  void add(Track track, const board::SensorFile& file,
           const std::function<Value(int64_t)>& convert) {
    const auto is_its_name = [&](std::string_view glob) {
      return os::matches_glob(glob, file.name);
    };
    if (std::ranges::any_of(kWokenByReading, is_its_name) || !is_readable(file.path)) return;
    const std::string status_path = file.directory + "/device/power/runtime_status";
    const std::string state = os::read_first_line(status_path);
    const bool may_sleep = !state.empty() && state != "unsupported";
    track.set_name(file.name);
    const auto read = [convert, input = std::make_shared<PolledFile>(file.path),
                       status = may_sleep ? std::make_shared<PolledFile>(status_path) : nullptr] {
      std::array<char, 16> buffer;
      if (status && status->read(buffer).starts_with("suspend")) return Value();
      const Value number = input->read_number();
      return number ? convert(*number) : Value();
    };
    sensors_.push_back({std::move(track), file.directory, read});
  }

  // The Raspberry Pi's get_throttled says more, but reading it makes some kernels log a WARN.
  void add_flags() {
    for (const board::SensorFile& alarm : board::find_hwmon_inputs(root_, "in", "_lcrit_alarm")) {
      // Other chips raise it for unwired inputs, or clear it for its owner when it is read.
      if (alarm.name != "rpi_volt") continue;
      add(make_track(Track::KIND_UNDER_VOLTAGE), alarm, [](int64_t flag) { return flag != 0; });
    }
    const std::string intel = board::cpu_directory(root_, 0) + "/thermal_throttle";
    add(make_track(Track::KIND_HEAT_THROTTLED),
        {"package", intel, intel + "/package_throttle_count"},
        [last = Value()](int64_t count) mutable {
          const Value before = std::exchange(last, count);
          return before ? Value(count != *before) : Value();
        });
  }

  void add_cooling() {
    bool has_processor = false;
    for (const board::SensorFile& device : board::find_cooling_devices(root_)) {
      // ACPI has one for each CPU, and they move together.
      if (device.name == "Processor" && std::exchange(has_processor, true)) continue;
      const int32_t states = os::read_number<int32_t>(device.directory + "/max_state").value_or(0);
      if (states <= 0) continue;
      add(make_track(Track::KIND_COOLING, states), device,
          [](int64_t state) { return std::max<int64_t>(state, 0); });
    }
  }

  void add_temperatures() {
    for (const board::SensorFile& sensor : board::find_temperature_sensors(root_)) {
      add(make_track(Track::KIND_TEMPERATURE, board::lowest_trip(sensor, {"passive"}, 0) / 100),
          sensor, [](int64_t millicelsius) {
            const bool is_believed =
                millicelsius >= board::kColdestBelieved && millicelsius <= board::kHottestBelieved;
            return is_believed ? divided(millicelsius, 100) : Value();
          });
    }
  }

  // Drivers disagree on the sign of a battery's current.
  void add_power() {
    const Track track = make_track(Track::KIND_POWER);
    const auto from_microwatts = [](int64_t power) { return Value(std::abs(power / 1000)); };
    for (const board::SensorFile& input : board::find_hwmon_inputs(root_, "power")) {
      add(track, input, from_microwatts);
    }
    const std::string supplies = root_ + "/sys/class/power_supply/";
    for (const std::string& name : os::list_dir(supplies)) {
      const std::string supply = supplies + name;
      // That of a mouse, say, which would be asked by radio.
      if (os::read_first_line(supply + "/scope") == "Device") continue;
      if (is_readable(supply + "/power_now")) {
        add(track, {name, supply, supply + "/power_now"}, from_microwatts);
      } else if (is_readable(supply + "/voltage_now")) {
        add(track, {name, supply, supply + "/current_now"},
            [voltage = std::make_shared<PolledFile>(supply + "/voltage_now")](int64_t microamps) {
              const Value microvolts = voltage->read_number();
              if (!microvolts) return Value();
              // The kernel keeps each in an int.
              return Value(std::abs(int64_t{static_cast<int32_t>(*microvolts)} *
                                    static_cast<int32_t>(microamps) / 1'000'000'000));
            });
      }
    }
  }

  std::string root_;
  std::vector<Sensor> sensors_;
};

}  // namespace

std::vector<Sensor> find_sensors(const std::string& root) {
  return SensorFinder(root).find();
}

}  // namespace flame::agent::tracks
