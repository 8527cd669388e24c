#pragma once

// The board's state over the recording: its clocks, temperatures, load and memory.

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace flame::host::model {

// As Track.Kind in proto/tracks.proto, which says what each means.
enum class TrackKind : uint8_t {
  kClock = 1,
  kClockLimit = 2,
  kTemperature = 3,
  kCooling = 4,
  kHeatThrottled = 6,
  kUnderVoltage = 7,
  kPower = 8,
  kCpuLoad = 9,
  kInterruptTime = 10,
  kAvailableMemory = 11,
  kTargetRss = 12,
  kCpuPressure = 13,
  kMemoryPressure = 14,
  kIoPressure = 15
};

struct TrackKindInfo {
  TrackKind kind;
  std::string_view code;  // Stable, for scripts.
  std::string_view label;
  std::string_view unit;  // As shown. Empty for a state or a flag.
  double per_unit = 1;    // The values in one of those.
  int decimals = 0;
};

// In the order in which they are shown.
inline constexpr std::array<TrackKindInfo, 14> kTrackKinds{{
    {TrackKind::kClock, "clock", "Clock", "MHz"},
    {TrackKind::kUnderVoltage, "under-voltage", "Under-voltage", ""},
    {TrackKind::kTemperature, "temperature", "Temperature", "°C", 10, 1},
    {TrackKind::kAvailableMemory, "available-memory", "Available memory", "MiB", 1024, 1},
    {TrackKind::kTargetRss, "target-rss", "Target's RSS", "MiB", 1024, 1},
    {TrackKind::kHeatThrottled, "heat-throttled", "Throttled", ""},
    {TrackKind::kCooling, "cooling", "Cooling", ""},
    {TrackKind::kClockLimit, "clock-limit", "Clock limit", "MHz"},
    {TrackKind::kMemoryPressure, "memory-pressure", "Memory pressure", "%"},
    {TrackKind::kIoPressure, "io-pressure", "I/O pressure", "%"},
    {TrackKind::kCpuPressure, "cpu-pressure", "CPU pressure", "%"},
    {TrackKind::kPower, "power", "Power", "W", 1000, 2},
    {TrackKind::kCpuLoad, "cpu-load", "Load", "%"},
    {TrackKind::kInterruptTime, "interrupt-time", "Interrupts", "%"},
}};

// Null for a kind from a later release.
const TrackKindInfo* find_track_kind(int number);
const TrackKindInfo& info_of(TrackKind kind);

struct Track {
  static constexpr int32_t kNoValue = std::numeric_limits<int32_t>::min();

  TrackKind kind = TrackKind::kClock;
  std::string name;
  std::vector<uint32_t> cpus;
  int32_t limit = 0;
  uint32_t skipped = 0;  // The readings that it sits out after each value.
  // Its values are of the readings from `first` on, since joined recordings may differ in tracks.
  size_t first = 0;
  std::vector<int32_t> values;

  size_t end() const { return first + values.size(); }
  std::optional<int32_t> at(size_t reading) const {
    if (reading < first || reading >= end() || values[reading - first] == kNoValue) return {};
    return values[reading - first];
  }
  // For a reading that it sat out, the value that came next.
  std::optional<int32_t> covering(size_t reading) const;
};

struct BoardTracks {
  std::vector<uint64_t> time_ns;  // Of each reading, since the recording began. They never fall.
  std::vector<Track> tracks;

  // The time of the reading before it, or its own if a pause or damage lies between.
  uint64_t since_ns(size_t reading) const;
};

struct TrackRange {
  int32_t least = 0;
  int32_t most = 0;
  double mean = 0;
};

// Nothing for a track without a value.
std::optional<TrackRange> range_of(const Track& track);
// "Clock, CPUs 0-3", "Temperature, cpu-thermal"
std::string label_of(const Track& track);
// Removes the readings outside a range, which includes both its ends.
void clip_tracks(BoardTracks& board, uint64_t from_ns, uint64_t to_ns);

}  // namespace flame::host::model
