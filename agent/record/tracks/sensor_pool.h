#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "agent/record/tracks/sensor.h"

namespace flame::agent::tracks {

// Reads sensors in rounds, away from the caller's thread. One thread does a round. If it takes
// long, another wakes and goes on with the next device, so a sensor that hangs costs only its own
// device's values, and a thread that is never waited for.
class SensorPool {
 public:
  explicit SensorPool(std::vector<Sensor> sensors);
  SensorPool(const SensorPool&) = delete;
  SensorPool& operator=(const SensorPool&) = delete;
  ~SensorPool();

  const std::vector<Sensor>& sensors() const;

  // With `of_all`, no sensor sits it out.
  void begin_round(bool of_all);
  // False if the round still goes on after that time. It leaves out devices that hung before it.
  bool await_round(uint64_t most_ns) const;
  // What the sensor has said in this round.
  Value value(size_t sensor) const;
  // Or in its last round, while it has yet to speak again.
  Value latest_value(size_t sensor) const;

 private:
  class Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace flame::agent::tracks
