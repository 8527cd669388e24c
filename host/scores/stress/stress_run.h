#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/board/description.h"
#include "proto/stress.pb.h"

namespace flame::host::scores::stress {

struct TimedValue {
  double seconds = 0;
  double value = 0;
};

// One quantity through a run. A reading that lacked it has no point.
struct Series {
  std::string name;
  std::vector<TimedValue> points;
  std::optional<double> idle;  // Before any load.

  std::optional<double> at(double seconds) const;
  // These need a point.
  double lowest() const;
  double highest() const;
  double median() const;
};

struct ClockHistory {
  Series measured;  // In MHz, like the next. Its name is the cluster's.
  Series claimed;   // By cpufreq.
  std::optional<double> claimed_max_mhz;
};

struct LoadHistory {
  Series rate;  // Its name is the load's.
  wire::StressLoad::Unit unit = wire::StressLoad::UNIT_ROUNDS;
  std::string description;
  uint32_t workers = 0;
  uint64_t work_done = 0;
  double counted_until_s = 0;
  uint64_t counted_work = 0;

  bool is_bytes() const { return unit == wire::StressLoad::UNIT_BYTES; }
  std::string unit_name() const;
};

enum class Ending { kFinished, kInterrupted, kTooHot, kWrongResult, kFailed, kBrokeOff };

// What a board reported of a sustained load. The text is valid UTF-8, and untrusted.
struct StressRun {
  // `board_address` names a board that has no name.
  StressRun(const wire::StressStart& start, const std::string& board_address);
  void add(const wire::StressReading& reading);
  // `was_interrupted` tells the user's Ctrl-C from an agent that was told to end.
  void finish(const wire::StressEnd& end, bool was_interrupted);

  double elapsed_s() const { return times_s.empty() ? 0 : times_s.back(); }
  bool is_emulated() const { return !board.emulator.empty(); }

  board::BoardDescription board;
  std::string name;
  std::string agent_version;
  int64_t start_unix_s = 0;
  double planned_s = 0;
  std::optional<double> limit_celsius;
  std::string limit_source;
  std::vector<double> times_s;  // Of the readings, rising.
  std::vector<ClockHistory> clocks;
  std::vector<Series> sensors;  // In degrees Celsius.
  Series hottest;               // Of the sensors, at each reading.
  std::vector<Series> cooling;  // In percent of the device's last state.
  std::vector<LoadHistory> loads;
  std::vector<std::string> notes;
  Ending ending = Ending::kBrokeOff;
  std::string ending_text;
};

}  // namespace flame::host::scores::stress
