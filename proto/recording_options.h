#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "proto/control.pb.h"

namespace flame {

inline constexpr uint64_t kDefaultFrequencyHz = 99;
inline constexpr uint32_t kDefaultStackCopyBytes = 32768;
inline constexpr uint32_t kMaxStackCopyBytes = 65528;

// The recording flags as typed. `flamehost connect` and `flameagent record` both fill this, so
// they accept the same values and refuse the rest in the same words. Empty means not given.
struct RecordingFlags {
  std::vector<std::string> pids;  // -p, each a comma-separated list
  std::string name;               // --name
  bool whole_system = false;      // -a
  std::vector<std::string> command;
  std::vector<std::string> events;  // -e, each a comma-separated list
  std::string frequency;            // -F
  std::string period;               // -c
  std::string duration;             // -d
  std::string cpus;                 // -C
  std::string call_graph;           // --call-graph
  std::string unwind;               // --unwind
  std::string ring_pages;           // -m
  bool off_cpu = false;             // --off-cpu
  bool alloc = false;               // --alloc
};

// These throw UsageError.
wire::StartRecording parse_recording_flags(const RecordingFlags& flags);
uint64_t parse_duration_ms(std::string_view text);            // "10s", "1.5m", "250ms", "30"
std::vector<uint32_t> parse_cpu_list(std::string_view text);  // "0,2-3", as in sysfs too

}  // namespace flame
