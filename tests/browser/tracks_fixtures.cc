#include "tests/browser/tracks_fixtures.h"

#include <cmath>
#include <functional>

#include "host/profiling/model/board_tracks.h"
#include "tests/host/profiling/views/sketch.h"

namespace flame::fixtures {

host::model::Profile hot_run(uint64_t seconds, const std::string& sensor) {
  using host::model::Track;
  using Kind = host::model::TrackKind;
  host::views::Sketch sketch;
  sketch.add("encoder", {"main", "encode", "transform"}, 1);
  sketch.add("encoder", {"main", "read_frame"}, 1);
  host::model::Measure& measure = sketch.profile().measures[0];
  measure.thread[1] = measure.thread[0];
  host::model::BoardTracks board;
  for (uint64_t second = 0; second <= seconds; ++second) {
    board.time_ns.push_back(second * base::kNsPerSecond);
    measure.add({board.time_ns.back(), measure.thread[0], 0, measure.stack[second % 4 == 0], 1});
  }
  const auto add = [&](Track track, const std::function<double(double)>& at_share) {
    for (uint64_t second = 0; second <= seconds; ++second) {
      track.values.push_back(static_cast<int32_t>(at_share(static_cast<double>(second) / seconds)));
    }
    board.tracks.push_back(std::move(track));
  };
  const auto is_hot = [](double at) { return at >= 0.4 && at < 0.6; };
  add({Kind::kClock, "", {0, 1, 2, 3}, 1500}, [&](double at) { return is_hot(at) ? 600 : 1500; });
  add({Kind::kTemperature, sensor, {}, 850}, [&](double at) {
    if (at >= 0.8 && at < 0.9) return static_cast<double>(Track::kNoValue);
    return is_hot(at) ? 860 : 900 - 800 * std::abs(at - 0.5);
  });
  add({Kind::kAvailableMemory, "", {}, 512 << 10},
      [](double at) { return (at == 0.25 ? 100 : 400) << 10; });
  add({Kind::kTargetRss}, [](double) { return 20 << 10; });
  add({Kind::kPower, "battery"}, [](double at) { return 2500 + 200 * std::sin(at * 5000); });
  for (uint32_t cpu = 0; cpu < 4; ++cpu) {
    add({Kind::kCpuLoad, "", {cpu}},
        [&](double at) { return cpu == 0 ? 100 : 20 + 20 * std::sin(at * 9999 * cpu); });
    add({Kind::kInterruptTime, "", {cpu}}, [](double) { return 1; });
  }
  sketch.profile().origin.duration_ns = board.time_ns.back();
  sketch.profile().tracks = std::make_shared<host::model::BoardTracks>(std::move(board));
  return sketch.profile();
}

}  // namespace flame::fixtures
