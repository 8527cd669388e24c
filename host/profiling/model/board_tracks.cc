#include "host/profiling/model/board_tracks.h"

#include <algorithm>

#include "common/base/nanoseconds.h"
#include "common/base/strings.h"
#include "host/support/text.h"

namespace flame::host::model {
namespace {

constexpr uint64_t kLongestReadingIntervalNs = 4 * base::kNsPerSecond;

}  // namespace

const TrackKindInfo* find_track_kind(int number) {
  const auto* const found = std::ranges::find(
      kTrackKinds, number, [](const TrackKindInfo& info) { return static_cast<int>(info.kind); });
  return found == kTrackKinds.end() ? nullptr : found;
}

const TrackKindInfo& info_of(TrackKind kind) {
  return *std::ranges::find(kTrackKinds, kind, &TrackKindInfo::kind);
}

std::optional<int32_t> Track::covering(size_t reading) const {
  for (size_t next = reading; reading >= first && next <= reading + skipped; ++next) {
    if (const std::optional<int32_t> value = at(next)) return value;
  }
  return std::nullopt;
}

uint64_t BoardTracks::since_ns(size_t reading) const {
  const bool follows =
      reading > 0 && time_ns[reading] - time_ns[reading - 1] <= kLongestReadingIntervalNs;
  return time_ns[follows ? reading - 1 : reading];
}

std::optional<TrackRange> range_of(const Track& track) {
  TrackRange range{std::numeric_limits<int32_t>::max(), Track::kNoValue};
  size_t count = 0;
  for (const int32_t value : track.values) {
    if (value == Track::kNoValue) continue;
    range = {std::min(range.least, value), std::max(range.most, value), range.mean + value};
    ++count;
  }
  if (count == 0) return std::nullopt;
  range.mean /= static_cast<double>(count);
  return range;
}

std::string label_of(const Track& track) {
  return support::joined({std::string(info_of(track.kind).label), track.name,
                          track.cpus.empty() ? "" : base::describe_cpus(track.cpus)});
}

void clip_tracks(BoardTracks& board, uint64_t from_ns, uint64_t to_ns) {
  std::vector<uint64_t>& times = board.time_ns;
  const size_t first = std::ranges::lower_bound(times, from_ns) - times.begin();
  const size_t end =
      std::max<size_t>(std::ranges::upper_bound(times, to_ns) - times.begin(), first);
  times.resize(end);
  times.erase(times.begin(), times.begin() + first);
  for (Track& track : board.tracks) {
    std::vector<int32_t>& values = track.values;
    values.resize(std::clamp(end, track.first, track.end()) - track.first);
    values.erase(values.begin(),
                 values.begin() + (std::clamp(first, track.first, track.end()) - track.first));
    track.first = std::clamp(track.first, first, end) - first;
  }
}

}  // namespace flame::host::model
