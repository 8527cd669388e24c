#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/scores/stress/stress_run.h"

namespace flame::host::scores::stress {

struct Throttling {
  double from_mhz = 0;
  double to_mhz = 0;  // The lowest that lasted.
  double after_s = 0;
  std::optional<double> celsius;  // Of the hottest sensor then.
};

// False on an emulator, or with too few readings to judge the clock.
bool can_judge(const StressRun& run, const ClockHistory& clock);
// By the measured clock alone. A stray low reading is not throttling.
std::optional<Throttling> find_throttling(const StressRun& run, const ClockHistory& clock);

// A few sentences: how the run ended, then what each clock and the temperature did.
std::vector<std::string> stress_verdict(const StressRun& run);
// What limits the verdict, and the board's own notes.
std::vector<std::string> stress_warnings(const StressRun& run);
inline constexpr const char* kNoSensorWarning =
    "the board has no temperature sensor, so no limit protects it";

// "1.5 GiB", "12345 rounds"
std::string work_text(const LoadHistory& load, double amount);

}  // namespace flame::host::scores::stress
