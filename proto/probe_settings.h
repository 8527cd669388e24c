#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "proto/bench.pb.h"

namespace flame {

// What the user may set of a benchmark. Zero or empty is the probe's own choice.
struct ProbeSettings {
  uint64_t threads = 0;
  uint64_t time_ms = 0;
  std::string directory;
  uint64_t network_port = 0;
};

// A flag that `flamehost bench` and `flameagent bench` both take, and refuse in the same words.
struct SettingFlag {
  const char* name;  // Without its dashes.
  const char* value_name;
  const char* help;
  void (*apply)(const SettingFlag& flag, std::string_view value, ProbeSettings& settings);
};

std::span<const SettingFlag> setting_flags();

// These throw UsageError.
void add_setting(wire::StartBench& request, const SettingFlag& flag, std::string_view value);
ProbeSettings parse_probe_settings(const wire::StartBench& request);
// "4096", "16K", "64MiB", "1.5G", in powers of 1024. `flag` is for the message.
uint64_t parse_size_bytes(std::string_view flag, std::string_view text);

}  // namespace flame
