#include "agent/board/sensors.h"

#include <algorithm>
#include <map>

#include "agent/os/system.h"

namespace flame::agent::board {
namespace {

std::vector<SensorFile> find_in_thermal_class(const std::string& root, std::string_view prefix,
                                              const char* file) {
  std::vector<SensorFile> found;
  for (const std::string& directory : numbered_entries(root + "/sys/class/thermal", prefix)) {
    found.push_back({os::read_first_line(directory + "/type"), directory, directory + file});
  }
  return found;
}

}  // namespace

std::vector<SensorFile> find_thermal_zones(const std::string& root) {
  return find_in_thermal_class(root, "thermal_zone", "/temp");
}

std::vector<SensorFile> find_cooling_devices(const std::string& root) {
  return find_in_thermal_class(root, "cooling_device", "/cur_state");
}

std::vector<SensorFile> find_hwmon_inputs(const std::string& root, std::string_view type,
                                          std::string_view suffix) {
  std::vector<SensorFile> zones = find_thermal_zones(root);
  // As hwmon names its copy of a zone.
  for (SensorFile& zone : zones) std::ranges::replace(zone.name, '-', '_');
  std::vector<SensorFile> found;
  for (const std::string& chip : numbered_entries(root + "/sys/class/hwmon", "hwmon")) {
    const std::string name = os::read_first_line(chip + "/name");
    if (name == "drivetemp" || std::ranges::count(zones, name, &SensorFile::name) != 0) continue;
    for (const std::string& input : numbered_entries(chip, type, suffix)) {
      const std::string label =
          os::read_first_line(input.substr(0, input.size() - suffix.size()) + "_label");
      found.push_back({label.empty() ? name : name + ' ' += label, chip, input});
    }
  }
  return found;
}

std::vector<SensorFile> find_temperature_sensors(const std::string& root) {
  std::vector<SensorFile> found = find_thermal_zones(root);
  std::ranges::move(find_hwmon_inputs(root, "temp"), std::back_inserter(found));
  return found;
}

int32_t lowest_trip(const SensorFile& zone, std::initializer_list<std::string_view> types,
                    int32_t floor) {
  int32_t lowest = 0;
  for (int number = 0;; ++number) {
    const std::string trip = zone.directory + "/trip_point_" + std::to_string(number);
    const std::string type = os::read_first_line(trip + "_type");
    if (type.empty()) return lowest;
    if (std::ranges::count(types, type) == 0) continue;
    // One that is not set reads as zero or below.
    const int32_t at = os::read_number<int32_t>(trip + "_temp").value_or(0);
    if (at > floor && (lowest == 0 || at < lowest)) lowest = at;
  }
}

std::string cpu_directory(const std::string& root, uint32_t cpu) {
  return root + "/sys/devices/system/cpu/cpu" + std::to_string(cpu);
}

std::vector<std::string> numbered_entries(const std::string& directory, std::string_view prefix,
                                          std::string_view suffix) {
  std::map<uint32_t, std::string> found;
  const std::string parent = directory + "/";
  for (const std::string& entry : os::list_dir(directory)) {
    std::string_view name = entry;
    if (!name.starts_with(prefix) || !name.substr(prefix.size()).ends_with(suffix)) continue;
    name = name.substr(prefix.size(), name.size() - prefix.size() - suffix.size());
    if (const auto number = base::parse_number<uint32_t>(name)) {
      found[*number] = parent + entry;
    }
  }
  std::vector<std::string> paths;
  paths.reserve(found.size());
  for (auto& [number, path] : found) paths.push_back(std::move(path));
  return paths;
}

}  // namespace flame::agent::board
