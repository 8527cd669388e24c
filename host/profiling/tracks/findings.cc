#include "host/profiling/tracks/findings.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/strings.h"
#include "host/profiling/tracks/busy_clocks.h"
#include "host/support/text.h"
#include "host/support/units.h"

namespace flame::host::tracks {
namespace {

using model::BoardTracks;
using model::Track;
using model::TrackKind;
using Readings = std::vector<size_t>;

constexpr size_t kMostFindings = 20;
constexpr double kFallenShare = 0.9;
// A cause may be read a little apart from its effect: the Raspberry Pi's alarm lags by 2 s.
constexpr size_t kNearReadings = 3;
// Firmware that throttles by itself, as the Raspberry Pi's does, has no trip point to show for it.
constexpr int32_t kHotTenths = 800;
constexpr int32_t kShortOfMemoryDivisor = 10;
constexpr int32_t kAmpleKib = 256 << 10;
constexpr int32_t kStalledPercent = 20;

struct Peak {
  const Track* track = nullptr;
  int32_t value = Track::kNoValue;
};

// The highest value of a kind at these readings.
Peak peak_of(const BoardTracks& board, TrackKind kind, const Readings& readings) {
  Peak peak;
  for (const Track& track : board.tracks) {
    if (track.kind != kind) continue;
    for (auto i = std::ranges::lower_bound(readings, track.first);
         i != readings.end() && *i < track.end(); ++i) {
      const int32_t value = track.covering(*i).value_or(Track::kNoValue);
      if (value > peak.value) peak = {&track, value};
    }
  }
  return peak;
}

const Track* first_of(const BoardTracks& board, TrackKind kind) {
  const auto found = std::ranges::find(board.tracks, kind, &Track::kind);
  return found == board.tracks.end() ? nullptr : &*found;
}

// Unlike a fan.
bool slows_cpus(const Track& cooling) {
  const std::string name = support::ascii_lower(cooling.name);
  return std::ranges::any_of(std::array{"cpufreq", "processor", "idle", "powerclamp"},
                             [&](const char* part) { return name.find(part) != support::kAbsent; });
}

// For each reading, whether one near it shows the cause.
struct Causes {
  explicit Causes(const BoardTracks& board) : heat(board.time_ns.size()), voltage(heat) {
    for (const Track& track : board.tracks) {
      const bool is_of_trip = track.kind == TrackKind::kTemperature && track.limit > 0;
      const bool is_of_heat = is_of_trip || track.kind == TrackKind::kHeatThrottled ||
                              (track.kind == TrackKind::kCooling && slows_cpus(track));
      if (!is_of_heat && track.kind != TrackKind::kUnderVoltage) continue;
      std::vector<bool>& marks = is_of_heat ? heat : voltage;
      for (size_t i = track.first; i < track.end(); ++i) {
        if (track.at(i) < (is_of_trip ? track.limit : 1)) continue;
        const size_t end = std::min(i + kNearReadings + 1, marks.size());
        for (size_t near = i - std::min(i, kNearReadings); near < end; ++near) marks[near] = true;
      }
    }
  }

  std::vector<bool> heat;
  std::vector<bool> voltage;
};

std::string time_text(uint64_t ns) {
  return support::span_text(base::to_seconds(ns));
}

std::string mhz_text(int32_t mhz) {
  return support::grouped(static_cast<uint64_t>(mhz)) + " MHz";
}

std::string kib_text(int32_t kib) {
  return support::size_text(1024.0 * kib);
}

// "from 12 s to 31 s", "for 5 s between 12 s and 2 min"
std::string when_text(const BoardTracks& board, const Readings& readings) {
  const std::string from = time_text(board.time_ns[readings.front()]);
  const std::string to = time_text(board.time_ns[readings.back()]);
  if (from == to && readings.size() == 1) return "at " + from;
  uint64_t sum_ns = 0;
  for (const size_t i : readings) sum_ns += board.time_ns[i] - board.since_ns(i);
  if (from == to) return fmt::format("for {} at {}", time_text(sum_ns), from);
  if (sum_ns >= board.time_ns[readings.back()] - board.time_ns[readings.front()]) {
    return fmt::format("from {} to {}", from, to);
  }
  return fmt::format("for {} between {} and {}", time_text(sum_ns), from, to);
}

Finding finding_at(const BoardTracks& board, std::string_view code, const Readings& readings) {
  return {code, "", board.time_ns[readings.front()], board.time_ns[readings.back()]};
}

// Returns the end of the sentence.
std::string explain_clock(const BoardTracks& board, const Causes& causes, const BusyClock& cluster,
                          const Readings& low, int32_t usual_mhz, Finding& finding) {
  const auto count = [&](const std::vector<bool>& marks) {
    return std::ranges::count_if(low, [&](size_t i) { return marks[i]; });
  };
  if (count(causes.voltage) > 0 && count(causes.voltage) >= count(causes.heat)) {
    finding.cause = "under-voltage";
    finding.tracks.push_back(first_of(board, TrackKind::kUnderVoltage));
    return "the likely cause is under-voltage, so check the power supply";
  }
  const Peak hottest = peak_of(board, TrackKind::kTemperature, low);
  if (count(causes.heat) > 0 || hottest.value >= kHotTenths) {
    finding.cause = "heat";
    if (!hottest.track) return "the likely cause is heat, since the board was throttling";
    finding.tracks.push_back(hottest.track);
    return fmt::format("the likely cause is heat, as {} reached {:.1f} °C", hottest.track->name,
                       hottest.value / 10.0);
  }
  int32_t limit_mhz = INT32_MAX;
  for (const size_t i : low) {
    if (cluster.limit) limit_mhz = std::min(limit_mhz, cluster.limit->at(i).value_or(INT32_MAX));
  }
  if (limit_mhz >= kFallenShare * usual_mhz) return "the tracks show no cause";
  finding.cause = "clock-limit";
  finding.tracks.push_back(cluster.limit);
  return "something lowered scaling_max_freq to " + mhz_text(limit_mhz);
}

// A clock that never reaches its top may only lack a boost, so that counts only with a known cause.
std::optional<Finding> judge_clock(const BoardTracks& board, const Causes& causes,
                                   const BusyClock& cluster) {
  Readings low;
  int32_t highest_mhz = 0;
  int32_t fell_from_mhz = 0;
  int32_t lowest_mhz = INT32_MAX;
  bool has_cause = false;
  for (const auto& [reading, mhz] : cluster.points) {
    highest_mhz = std::max(highest_mhz, mhz);
    const bool is_explained = causes.heat[reading] || causes.voltage[reading];
    const bool has_fallen = mhz < kFallenShare * highest_mhz;
    if (!has_fallen && !(is_explained && mhz < kFallenShare * cluster.clock->limit)) continue;
    low.push_back(reading);
    lowest_mhz = std::min(lowest_mhz, mhz);
    if (has_fallen) fell_from_mhz = highest_mhz;
    has_cause |= is_explained;
  }
  if (low.size() < (has_cause ? 1U : 2U)) return std::nullopt;

  Finding finding = finding_at(board, "clock-fell", low);
  finding.tracks = {cluster.clock};
  const int32_t usual_mhz = fell_from_mhz != 0 ? fell_from_mhz : cluster.clock->limit;
  const std::string why = explain_clock(board, causes, cluster, low, usual_mhz, finding);
  finding.text =
      fmt::format("The clock of {} {} {} to as low as {} while the target was busy, {}; {}.",
                  base::describe_cpus(cluster.clock->cpus),
                  fell_from_mhz != 0 ? "fell from" : "was held down from its top of",
                  mhz_text(usual_mhz), mhz_text(lowest_mhz), when_text(board, low), why);
  return finding;
}

// The kernel may not know of the clock that the firmware then sets.
std::optional<Finding> judge_voltage(const BoardTracks& board) {
  const Track* alarm = first_of(board, TrackKind::kUnderVoltage);
  if (!alarm) return std::nullopt;
  Readings low;
  for (size_t i = alarm->first; i < alarm->end(); ++i) {
    if (alarm->covering(i) > 0) low.push_back(i);
  }
  if (low.empty()) return std::nullopt;
  Finding finding = finding_at(board, "under-voltage", low);
  finding.tracks = {alarm};
  finding.text = fmt::format(
      "The supply voltage was too low {}, so the firmware may have slowed the CPUs; check the "
      "power "
      "supply.",
      when_text(board, low));
  return finding;
}

// Compares the fall in available memory, up to its lowest, with the rise in the target's.
std::string explain_memory(const BoardTracks& board, const Track& available, size_t lowest,
                           Finding& finding) {
  const Track* rss = first_of(board, TrackKind::kTargetRss);
  if (!rss) return "";
  std::optional<size_t> highest;
  for (size_t i = available.first; i < lowest; ++i) {
    if (rss->at(i) && available.at(i) > available.at(highest.value_or(lowest))) highest = i;
  }
  if (!highest || !rss->at(lowest)) return "";
  const int32_t fall = available.at(*highest).value_or(0) - available.at(lowest).value_or(0);
  if (fall < available.limit / kShortOfMemoryDivisor) return "";
  const int32_t before = rss->at(*highest).value_or(0);
  const int32_t after = rss->at(lowest).value_or(0);
  finding.tracks.push_back(rss);
  finding.cause = after - before >= fall / 2 ? "target" : "others";
  if (finding.cause == "others") return "; the target's RSS does not account for it";
  return fmt::format("; the likely cause is the target, whose RSS grew from {} to {}",
                     kib_text(before), kib_text(after));
}

std::optional<Finding> judge_memory(const BoardTracks& board, const Track& available) {
  const Track* pressure = first_of(board, TrackKind::kMemoryPressure);
  const auto stalls = [&](size_t i) { return pressure && pressure->at(i) >= kStalledPercent; };
  const int32_t enough_kib = std::min(available.limit / kShortOfMemoryDivisor, kAmpleKib);
  Readings low;
  for (size_t i = available.first; i < available.end(); ++i) {
    const std::optional<int32_t> kib = available.at(i);
    if (kib && (*kib < enough_kib || (stalls(i) && (stalls(i - 1) || stalls(i + 1)))))
      low.push_back(i);
  }
  if (low.empty()) return std::nullopt;
  const size_t lowest = std::ranges::min(low, {}, [&](size_t i) { return available.at(i); });
  Finding finding = finding_at(board, "memory-short", low);
  finding.tracks = {&available};
  finding.text = fmt::format("Memory ran short {}, with as little as {} of {} available",
                             when_text(board, low), kib_text(available.at(lowest).value_or(0)),
                             kib_text(available.limit));
  if (const Peak stall = peak_of(board, TrackKind::kMemoryPressure, low);
      stall.value >= kStalledPercent) {
    finding.tracks.push_back(stall.track);
    finding.text += fmt::format(" and tasks waiting for it up to {}% of the time", stall.value);
  }
  finding.text += explain_memory(board, available, lowest, finding) + ".";
  return finding;
}

}  // namespace

std::vector<Finding> findings_of(const model::Profile& profile) {
  std::vector<Finding> findings;
  if (!profile.tracks) return findings;
  const BoardTracks& board = *profile.tracks;
  const auto add = [&](std::optional<Finding> finding) {
    if (finding) findings.push_back(std::move(*finding));
  };
  const Causes causes(board);
  for (const BusyClock& cluster : busy_clocks(profile)) add(judge_clock(board, causes, cluster));
  if (std::ranges::count(findings, "under-voltage", &Finding::cause) == 0)
    add(judge_voltage(board));
  // Joined recordings of different boots may differ in their total.
  for (const Track& track : board.tracks) {
    if (track.kind != TrackKind::kAvailableMemory || findings.size() == kMostFindings) continue;
    add(judge_memory(board, track));
  }
  return findings;
}

}  // namespace flame::host::tracks
