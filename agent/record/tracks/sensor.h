#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proto/tracks.pb.h"

namespace flame::agent::tracks {

// In the unit of its track's kind. Nothing where it could not be read.
using Value = std::optional<int64_t>;

inline wire::Track make_track(wire::Track::Kind kind, int64_t limit = 0) {
  wire::Track track;
  track.set_kind(kind);
  track.set_limit(limit);
  return track;
}

// A track whose values come from a driver, which may take any time to answer.
struct Sensor {
  wire::Track track;
  std::string device;  // Sensors of one device would wait for each other.
  std::function<Value()> read;
  // Where each CPU of a cluster has its own clock: the one to ask.
  std::shared_ptr<std::atomic<uint32_t>> chosen_cpu;
};

// The clocks come first. `root` is put before every path.
std::vector<Sensor> find_sensors(const std::string& root);

}  // namespace flame::agent::tracks
