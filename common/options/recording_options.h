#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "common/options/stack_copy.h"
#include "proto/control.pb.h"

namespace flame::options {

inline constexpr uint64_t kDefaultFrequencyHz = 99;

// The recording flags as typed. `flamehost connect` and `flameagent record` both fill this, so
// they accept the same values and refuse the rest in the same words. Empty means not given.
struct RecordingFlags {
  std::vector<std::string> pids;  // -p, each a comma-separated list
  std::string name;               // --name
  bool whole_system = false;      // -a
  std::vector<std::string> command;
  std::vector<std::string> events;    // -e, each a comma-separated list
  std::vector<std::string> triggers;  // --trigger
  std::string frequency;              // -F
  std::string period;                 // -c
  std::string duration;               // -d
  std::string cpus;                   // -C
  std::string call_graph;             // --call-graph
  std::string unwind;                 // --unwind
  std::string ring_pages;             // -m
  std::string keep;                   // --keep
  std::string max_size;               // --max-size
  bool off_cpu = false;               // --off-cpu
  bool alloc = false;                 // --alloc
};

// Both programs declare their flags from these tables.
struct RecordingFlag {
  char letter = 0;  // 0 for none.
  const char* name = nullptr;
  std::variant<bool RecordingFlags::*, std::string RecordingFlags::*,
               std::vector<std::string> RecordingFlags::*>
      field;
  const char* value_name = nullptr;  // Null for a flag that takes no value.
  const char* help = nullptr;
};

inline constexpr RecordingFlag kTargetFlags[] = {
    {'p', "pid", &RecordingFlags::pids, "PID[,PID]", "These processes and their children"},
    {0, "name", &RecordingFlags::name, "NAME", "Processes with this name and their children"},
    {'a', "all-cpus", &RecordingFlags::whole_system, nullptr, "The whole system"},
};

static_assert(kDefaultFrequencyHz == 99, "the help of -F says so");
inline constexpr RecordingFlag kSamplingFlags[] = {
    {'d', "duration", &RecordingFlags::duration, "TIME",
     "Stop after TIME, as in 10s or 2m (default: until Ctrl-C or the target exits)"},
    {'F', "freq", &RecordingFlags::frequency, "HZ", "Samples per second (default: 99)"},
    {'c', "count", &RecordingFlags::period, "PERIOD", "Events between samples, instead of -F"},
    {'e', "event", &RecordingFlags::events, "EVENT[,EVENT]",
     "Events to sample; see flamehost list (default: cpu-clock)"},
    {0, "off-cpu", &RecordingFlags::off_cpu, nullptr,
     "Also record where threads wait, and for how long"},
    {0, "alloc", &RecordingFlags::alloc, nullptr,
     "Also record heap allocations and frees, and find leaks"},
    {'C', "cpu", &RecordingFlags::cpus, "CPUS", "Sample only these CPUs, as in 0,2-3"},
    {0, "call-graph", &RecordingFlags::call_graph, "dwarf[,BYTES]|fp",
     "dwarf (default) needs no frame pointers; BYTES limits each stack copy"},
    {0, "unwind", &RecordingFlags::unwind, "host|board|both",
     "Where to unwind; board sends no stack memory, but needs unwind tables; both compares them"},
    {'m', "mmap-pages", &RecordingFlags::ring_pages, "PAGES",
     "Ring buffer size per CPU (default: chosen from the rate)"},
    {0, "keep", &RecordingFlags::keep, "TIME",
     "Hold only the last TIME in memory, and save it to a numbered file when a trigger fires"},
    {0, "max-size", &RecordingFlags::max_size, "SIZE",
     "Write numbered files, and remove the oldest to stay in SIZE (with --keep: 64M by default)"},
    {0, "trigger", &RecordingFlags::triggers, "CONDITION",
     "Save the kept past on 'cpu>PERCENT', 'rss>SIZE', 'temp>CELSIUS' or 'span:NAME>TIME'; "
     "repeatable. SIGUSR2 and the target's exit always do"},
};

// These throw UsageError.
wire::StartRecording parse_recording_flags(const RecordingFlags& flags);
uint64_t parse_duration_ms(std::string_view text);            // "10s", "1.5m", "250ms", "30"
std::vector<uint32_t> parse_cpu_list(std::string_view text);  // "0,2-3", as in sysfs too
// "4096", "16K", "64MiB", "1.5G", in powers of 1024. `flag` is for the message.
uint64_t parse_size_bytes(std::string_view flag, std::string_view text);

}  // namespace flame::options
