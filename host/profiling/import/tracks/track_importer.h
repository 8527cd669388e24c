#pragma once

#include <cstdint>
#include <vector>

#include "host/profiling/model/board_tracks.h"
#include "host/profiling/model/profile.h"

namespace flame::wire {
class TrackReadings;
class Tracks;
}  // namespace flame::wire

namespace flame::host::tracks {

// Turns the records of the board's tracks into BoardTracks. Every time is since the recording
// began. What no agent would write is left out, and so is a gap.
class TrackImporter {
 public:
  void describe(const wire::Tracks& described);
  void add(const wire::TrackReadings& readings, uint64_t time_ns);
  // At a Join.
  void begin_part(uint64_t time_ns);
  void forget_through(uint64_t time_ns) { model::clip_tracks(board_, time_ns, UINT64_MAX); }

  uint64_t extra_bytes() const { return bytes_; }
  void complete(model::Profile& profile) const;

 private:
  model::BoardTracks board_;
  std::vector<size_t> places_;  // In board_, for each described track.
  uint64_t earliest_ns_ = 0;    // That the next reading may have.
  uint64_t bytes_ = 0;
};

}  // namespace flame::host::tracks
