#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

// Finds the board's sensors in /sys. None of this reads one, which can be slow or hang.
namespace flame::agent::board {

// In millidegrees Celsius. A reading beyond these is a fault of the sensor.
inline constexpr int32_t kColdestBelieved = -60'000;
inline constexpr int32_t kHottestBelieved = 200'000;

struct SensorFile {
  std::string name;
  std::string directory;  // Its thermal zone, hwmon chip or cooling device.
  std::string path;
};

std::vector<SensorFile> find_thermal_zones(const std::string& root);
// The inputs named TYPE, a number and SUFFIX, as in temp1_input. It leaves out the chips that are
// copies of a thermal zone, and disks, which a question can spin up.
std::vector<SensorFile> find_hwmon_inputs(const std::string& root, std::string_view type,
                                          std::string_view suffix = "_input");
// Of both kinds. Their files hold millidegrees.
std::vector<SensorFile> find_temperature_sensors(const std::string& root);
// Their files hold the current state.
std::vector<SensorFile> find_cooling_devices(const std::string& root);

// The lowest trip point of these types that is above `floor`, in millidegrees, or 0.
int32_t lowest_trip(const SensorFile& zone, std::initializer_list<std::string_view> types,
                    int32_t floor);

std::string cpu_directory(const std::string& root, uint32_t cpu);
// In kHz, the better first: the hardware's reading needs root, and the other is usually the
// request.
inline constexpr std::array<const char*, 2> kClockFiles{"/cpufreq/cpuinfo_cur_freq",
                                                        "/cpufreq/scaling_cur_freq"};

// The paths of the entries named PREFIX, a number and SUFFIX, in the order of their numbers.
std::vector<std::string> numbered_entries(const std::string& directory, std::string_view prefix,
                                          std::string_view suffix = "");

}  // namespace flame::agent::board
