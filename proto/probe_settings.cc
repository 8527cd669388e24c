#include "proto/probe_settings.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdlib>

#include "proto/error.h"
#include "proto/numbers.h"
#include "proto/recording_options.h"
#include "proto/strings.h"

namespace flame {
namespace {

template <uint64_t ProbeSettings::*kField, uint64_t kLeast, uint64_t kMost>
void set_count(const SettingFlag& flag, std::string_view value, ProbeSettings& settings) {
  const std::optional<uint64_t> count = whole_number(value, kLeast, kMost);
  if (!count) {
    throw UsageError(std::string("--") + flag.name + " takes " + std::to_string(kLeast) + " to " +
                     std::to_string(kMost) + ", not '" + std::string(value) + "'");
  }
  settings.*kField = *count;
}

void set_time(const SettingFlag&, std::string_view value, ProbeSettings& settings) {
  settings.time_ms = parse_duration_ms(value);
}

void set_directory(const SettingFlag&, std::string_view value, ProbeSettings& settings) {
  settings.directory = value;
}

constexpr SettingFlag kFlags[] = {
    {"threads", "N", "Threads of primes, threads, mutex, memory and fileio",
     set_count<&ProbeSettings::threads, 1, 1024>},
    {"time", "TIME", "Length of each timed run of those, and of network", set_time},
    {"dir", "DIR", "Where on the board fileio makes its folder", set_directory},
    {"network-port", "PORT", "The board's port for the network probe",
     set_count<&ProbeSettings::network_port, 1, 65535>},
};

}  // namespace

std::span<const SettingFlag> setting_flags() {
  return kFlags;
}

void add_setting(wire::StartBench& request, const SettingFlag& flag, std::string_view value) {
  ProbeSettings checked;
  flag.apply(flag, value, checked);
  request.add_settings(std::string(flag.name) + "=" + std::string(value));
}

ProbeSettings parse_probe_settings(const wire::StartBench& request) {
  ProbeSettings settings;
  for (const std::string_view setting : request.settings()) {
    const std::string_view name = setting.substr(0, setting.find('='));
    const auto* flag = std::ranges::find(kFlags, name, &SettingFlag::name);
    if (flag == std::end(kFlags) || name.size() == setting.size()) {
      throw UsageError("this agent has no --" + std::string(name) +
                       "; copy the host's own agent to the board");
    }
    flag->apply(*flag, setting.substr(name.size() + 1), settings);
  }
  return settings;
}

uint64_t parse_size_bytes(std::string_view flag, std::string_view text) {
  constexpr std::string_view kPrefixes = "kmgt";
  constexpr double kMostBytes = 0x1p50;

  const std::string number(text.substr(0, text.find_first_not_of("0123456789.")));
  std::string unit(trimmed(text.substr(number.size())));
  for (char& letter : unit) letter = static_cast<char>(std::tolower(letter));
  char* end = nullptr;
  double bytes = std::strtod(number.c_str(), &end);
  if (const size_t power = unit.empty() ? kPrefixes.npos : kPrefixes.find(unit[0]);
      power != kPrefixes.npos) {
    bytes *= static_cast<double>(uint64_t{1024} << (10 * power));
    unit.erase(0, unit.substr(1) == "ib" ? 2 : 1);
  }
  if (*end != '\0' || !(unit.empty() || unit == "b") || bytes < 1 || bytes > kMostBytes) {
    throw UsageError(std::string(flag) + " takes a size such as 4096, 16K or 64M, not '" +
                     std::string(text) + "'");
  }
  return static_cast<uint64_t>(bytes);
}

}  // namespace flame
