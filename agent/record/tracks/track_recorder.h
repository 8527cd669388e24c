#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/output/record_writer.h"

namespace flame::agent::tracks {

// Reads the board's state about once a second, and writes it as Tracks and TrackReadings. Call it
// on the recorder's thread. Sensors are read on threads of their own, so none can hold that up.
class TrackRecorder {
 public:
  struct Temperature {
    std::string sensor;
    int32_t millicelsius = 0;
  };

  // It starts threads, so fork a command first. `root` is put before every path, for tests.
  TrackRecorder(output::RecordWriter& writer, bool has_target, const std::string& root = "");
  ~TrackRecorder();

  // Whether any sensor gives a temperature. For use before `start`; it may wait for two seconds.
  bool can_measure_temperature();

  // Adds the temperatures and the current clocks that come at once. For use before `start`.
  void add_sensor_facts(wire::BoardFacts& facts);

  // Counts a process in the target's RSS until it exits.
  void add_process(uint32_t pid);
  void on_exit(uint32_t pid);

  // Call these after the header is written; as often as wanted; and before the End.
  void start();
  void tick(uint64_t time_ns);
  void finish();
  // While no samples come, readings are held for up to ten seconds. This writes them now.
  void write_held_readings();

  // As of the latest reading. A sensor that did not answer is left out.
  std::vector<Temperature> temperatures() const;
  // Nothing for the whole system, or while no process of the target runs.
  std::optional<uint64_t> target_rss_bytes() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace flame::agent::tracks
