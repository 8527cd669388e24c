#include "host/profiling/import/tracks/track_importer.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "common/base/nanoseconds.h"
#include "common/wire/track_values.h"
#include "host/support/text.h"
#include "proto/tracks.pb.h"

namespace flame::host::tracks {
namespace {

constexpr size_t kLeftOut = SIZE_MAX;
constexpr size_t kMostTracks = 2048;
constexpr int kMostCpusOfTrack = 1024;
constexpr size_t kMostTrackNameBytes = 64;
constexpr uint32_t kMostSkipped = 127;

int32_t checked_value(model::TrackKind kind, std::optional<int64_t> value) {
  // The coldest is absolute zero.
  const int64_t least = kind == model::TrackKind::kTemperature ? -2731 : 0;
  const int64_t most = model::info_of(kind).unit == "%" ? 100 : INT32_MAX;
  return value && *value >= least && *value <= most ? static_cast<int32_t>(*value)
                                                    : model::Track::kNoValue;
}

model::Track track_from_wire(const wire::Track& track, model::TrackKind kind, size_t first) {
  const auto cpus = track.cpus().begin();
  return {.kind = kind,
          .name = support::valid_utf8(track.name().substr(0, kMostTrackNameBytes)),
          .cpus = {cpus, cpus + std::min(track.cpus_size(), kMostCpusOfTrack)},
          .limit = std::max(checked_value(kind, track.limit()), 0),
          .skipped = std::min(track.skipped(), kMostSkipped),
          .first = first};
}

auto identity_of(const model::Track& track) {
  return std::tuple(track.kind, track.name, track.cpus, track.limit, track.skipped);
}

}  // namespace

void TrackImporter::describe(const wire::Tracks& described) {
  // A track goes on from the recording that it was joined to.
  std::multimap<decltype(identity_of({})), size_t> earlier;
  for (const size_t place : std::exchange(places_, {})) {
    if (place != kLeftOut) earlier.emplace(identity_of(board_.tracks[place]), place);
  }
  for (const wire::Track& one : described.tracks()) {
    places_.push_back(kLeftOut);
    const model::TrackKindInfo* info = model::find_track_kind(one.kind());
    if (info == nullptr || places_.size() > kMostTracks) continue;
    model::Track track = track_from_wire(one, info->kind, board_.time_ns.size());
    if (const auto [same, end] = earlier.equal_range(identity_of(track)); same != end) {
      places_.back() = earlier.extract(same).mapped();
    } else if (board_.tracks.size() < kMostTracks) {
      places_.back() = board_.tracks.size();
      board_.tracks.push_back(std::move(track));
    }
  }
}

void TrackImporter::begin_part(uint64_t time_ns) {
  earliest_ns_ = std::max(earliest_ns_, time_ns);
}

void TrackImporter::add(const wire::TrackReadings& readings, uint64_t time_ns) {
  const size_t count = readings.until_next_ms_size();
  if (places_.empty() || count * places_.size() != static_cast<size_t>(readings.values_size())) {
    return;
  }
  // Those from before a saved piece began are left out.
  std::vector<uint64_t> times_ns;
  for (auto step = readings.until_next_ms().rbegin(); times_ns.size() < count; ++step) {
    const uint64_t step_ns = *step * base::kNsPerMs;
    // A step is rounded to milliseconds.
    if (time_ns < earliest_ns_ || step_ns > time_ns - earliest_ns_ + base::kNsPerMs) break;
    times_ns.push_back(time_ns -= std::min(step_ns, time_ns - earliest_ns_));
  }
  if (times_ns.empty()) return;
  earliest_ns_ = times_ns.front();
  board_.time_ns.insert(board_.time_ns.end(), times_ns.rbegin(), times_ns.rend());
  // The Profile has a copy.
  bytes_ += 2 * times_ns.size() * (sizeof(uint64_t) + places_.size() * sizeof(int32_t));

  for (size_t described = 0; described < places_.size(); ++described) {
    if (places_[described] == kLeftOut) continue;
    model::Track& track = board_.tracks[places_[described]];
    wire::TrackValueCoder coder;
    for (size_t i = 0; i < count; ++i) {
      const auto value = coder.decode(readings.values(static_cast<int>(described * count + i)));
      if (i + times_ns.size() >= count) track.values.push_back(checked_value(track.kind, value));
    }
  }
}

void TrackImporter::complete(model::Profile& profile) const {
  if (!board_.time_ns.empty()) profile.tracks = std::make_shared<const model::BoardTracks>(board_);
}

}  // namespace flame::host::tracks
