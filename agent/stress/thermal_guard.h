#pragma once

#include <string>
#include <vector>

#include "agent/board/sensors.h"
#include "agent/stress/worker_pool.h"

namespace flame::agent::stress {

// Ends the pool's work when a sensor reaches its limit, or when the board can no longer be watched.
class ThermalGuard {
 public:
  // Fills in the limit of `start`. Throws Error if the board is at it already.
  ThermalGuard(int32_t asked_millicelsius, std::string root, WorkerPool& pool,
               wire::StressStart& start);

  // To be called a few times a second.
  void check();
  // What the last check could believe.
  void add_temperatures(wire::Conditions& conditions) const;
  void add_cooling(wire::StressReading& reading) const;

 private:
  struct Sensor {
    std::string name;
    std::string path;
    int32_t limit = 0;  // In millidegrees, like the next.
    int32_t latest = 0;
    int checks_too_hot = 0;
    int checks_missed = 0;
  };

  // Sets its limit, and returns where that comes from.
  std::string choose_limit(Sensor& sensor, const board::SensorFile& file,
                           int32_t asked_millicelsius);
  void on_lost(const Sensor& sensor);

  std::string root_;
  WorkerPool& pool_;
  std::vector<Sensor> sensors_;
};

}  // namespace flame::agent::stress
