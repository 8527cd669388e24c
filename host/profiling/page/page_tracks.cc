#include "host/profiling/page/page_tracks.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "host/profiling/page/page_columns.h"
#include "host/profiling/tracks/findings.h"
#include "host/support/text.h"

namespace flame::host::page {
namespace {

using model::TrackKind;

constexpr uint64_t kMostTrackCells = 1500;
constexpr size_t kMostPageTracks = 256;
constexpr size_t kMostUnfoldedTracks = 4;

struct TrackCell {
  size_t first = 0;  // Of its readings.
  size_t last = 0;
};

struct TrackRow {
  const model::Track* track = nullptr;
  model::TrackRange range;
  bool is_unfolded = false;
};

std::vector<TrackCell> cells_of(const std::vector<uint64_t>& times) {
  std::vector<TrackCell> cells;
  const uint64_t width_ns = (times.back() - times.front()) / kMostTrackCells + 1;
  for (size_t i = 0; i < times.size(); ++i) {
    if (i == 0 || times[i] / width_ns != times[i - 1] / width_ns) cells.push_back({i});
    cells.back().last = i;
  }
  return cells;
}

// Whether it says something that the samples do not.
bool is_eventful(const TrackRow& row) {
  const double most = row.range.most;
  const double swing = most - row.range.least;
  switch (row.track->kind) {
    case TrackKind::kClock:
    case TrackKind::kClockLimit:
      return swing > 0.1 * most;
    case TrackKind::kTemperature:
      return swing >= 50;
    case TrackKind::kAvailableMemory:
      return swing > 0.1 * row.track->limit;
    case TrackKind::kTargetRss:
      return swing > 0.2 * most && swing >= 8 << 10;
    case TrackKind::kUnderVoltage:
    case TrackKind::kHeatThrottled:
      return most > 0;
    case TrackKind::kCooling:
      return swing > 0;
    case TrackKind::kInterruptTime:
    case TrackKind::kMemoryPressure:
    case TrackKind::kIoPressure:
      return most >= 25;
    default:
      return false;
  }
}

// First the tracks behind the findings, and then the liveliest of each other eventful kind.
void unfold_rows(std::vector<TrackRow>& rows, const std::vector<tracks::Finding>& findings) {
  size_t unfolded = 0;
  const auto unfold = [&](TrackRow& row) {
    if (unfolded < kMostUnfoldedTracks && !std::exchange(row.is_unfolded, true)) ++unfolded;
  };
  for (const tracks::Finding& finding : findings) {
    for (TrackRow& row : rows) {
      if (std::ranges::count(finding.tracks, row.track) != 0) unfold(row);
    }
  }
  for (const model::TrackKindInfo& info : model::kTrackKinds) {
    TrackRow* best = nullptr;
    for (TrackRow& row : rows) {
      if (row.track->kind != info.kind || !(row.is_unfolded || is_eventful(row))) continue;
      if (!best || std::pair(row.is_unfolded, row.range.most) >
                       std::pair(best->is_unfolded, best->range.most)) {
        best = &row;
      }
    }
    if (best) unfold(*best);
  }
}

nlohmann::json track_row_json(const TrackRow& row, const std::vector<TrackCell>& cells) {
  const model::Track& track = *row.track;
  // From 1 for the track's least value, so that 0 is a gap.
  std::vector<uint64_t> least(cells.size());
  std::vector<uint64_t> most(cells.size());
  for (size_t cell = 0; cell < cells.size(); ++cell) {
    const size_t end = std::min(cells[cell].last + 1, track.end());
    for (size_t i = std::max(cells[cell].first, track.first); i < end; ++i) {
      const std::optional<int32_t> value = track.covering(i);
      if (!value) continue;
      const auto code = static_cast<uint64_t>(int64_t{*value} - row.range.least + 1);
      least[cell] = least[cell] == 0 ? code : std::min(least[cell], code);
      most[cell] = std::max(most[cell], code);
    }
  }
  const model::TrackKindInfo& info = model::info_of(track.kind);
  // A temperature has no natural zero, and a trip point is no top.
  const bool is_temperature = track.kind == TrackKind::kTemperature;
  const int64_t bottom = is_temperature ? row.range.least - 50 : 0;
  const int32_t top = info.unit == "%" ? 100 : is_temperature ? 0 : std::max(track.limit, 1);
  return {{"label", support::printable(model::label_of(track))},
          {"kind", info.code},
          {"unit", info.unit},
          {"perUnit", info.per_unit},
          {"decimals", info.decimals},
          {"base", row.range.least - 1},
          {"bottom", bottom},
          {"top", std::max(top, row.range.most)},
          {"unfolded", row.is_unfolded},
          {"least", column(least)},
          {"most", column(most)}};
}

}  // namespace

nlohmann::json board_tracks_json(const model::Profile& profile, uint64_t tick_ns) {
  const model::BoardTracks& board = *profile.tracks;
  std::vector<TrackRow> rows;
  for (const model::TrackKindInfo& info : model::kTrackKinds) {
    for (const model::Track& track : board.tracks) {
      if (track.kind != info.kind || rows.size() == kMostPageTracks) continue;
      if (const auto range = model::range_of(track)) rows.push_back({&track, *range});
    }
  }
  const std::vector<tracks::Finding> findings = tracks::findings_of(profile);
  unfold_rows(rows, findings);
  const std::vector<TrackCell> cells = cells_of(board.time_ns);
  nlohmann::json json = {
      {"from", delta_column(cells, [&](TrackCell c) { return board.since_ns(c.first) / tick_ns; })},
      {"to", delta_column(cells, [&](TrackCell c) { return board.time_ns[c.last] / tick_ns; })},
      {"findings", nlohmann::json::array()},
      {"rows", nlohmann::json::array()}};
  for (const tracks::Finding& finding : findings) {
    json["findings"].push_back(support::printable(finding.text));
  }
  for (const TrackRow& row : rows) json["rows"].push_back(track_row_json(row, cells));
  return json;
}

}  // namespace flame::host::page
