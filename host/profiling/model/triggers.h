#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace flame::host::model {

// Something that made a recording with --keep save its recent past.
struct Trigger {
  uint64_t time_ns = 0;   // Since the recording began.
  std::string condition;  // "cpu>80%", "SIGUSR2", "exit"
  std::string text;       // A sentence with all that follows.
  // Percent of a core, bytes, degrees Celsius or nanoseconds.
  std::optional<double> value;
  std::optional<int64_t> unix_s;  // Absent if the board's clock was not set.
  uint64_t uptime_s = 0;
  std::optional<uint32_t> exit_code;
  std::optional<uint32_t> signal;
};

struct Triggers {
  std::vector<Trigger> fired;  // By time_ns.
};

}  // namespace flame::host::model
