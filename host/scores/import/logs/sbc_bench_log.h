#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "host/scores/import/logs/log_line.h"

// What Thomas Kaiser's sbc-bench prints around the programs that it runs.
namespace flame::host::scores::logs::sbc {

struct Cluster {
  std::vector<uint32_t> cpus;  // Empty if the log does not say.
  std::string core;            // "Cortex-A76", or empty.
  // All three are at its highest step.
  std::optional<double> cpufreq_mhz;
  std::optional<double> measured_mhz;
  std::optional<double> loaded_mhz;  // Measured again, after the last load.
};

// Where the programs ran, from one line on.
struct Section {
  size_t line_number = 0;
  std::vector<uint32_t> cpus;  // Empty if the log does not say.
  std::string core;
};

// A table of the clocks that the board reported while a program ran.
enum Health : uint8_t { kTinymembench, kSevenZipOnOne, kSevenZipOnAll, kOtherProgram };

struct Log {
  const Line* first = nullptr;
  size_t last_run_line = SIZE_MAX;  // No program's output comes after it.
  std::string model;
  std::string hostname;
  std::string kernel_release;
  std::string arch;
  uint32_t cpu_count = 0;
  std::vector<Cluster> clusters;  // None where it checked no clocks.
  std::vector<Section> sections;
  // Each row has a clock for each column, such as "big.LITTLE" or a Raspberry Pi's "fake/real".
  std::array<std::vector<std::vector<double>>, kOtherProgram + 1> health;
  bool has_two_kinds = false;       // An old version speaks of a little and a big core.
  bool has_clock_readings = false;  // They may be too unsteady to use.
  bool was_throttled = false;
  bool was_busy = false;
  bool has_swapped = false;
};

// One for each run of sbc-bench, or part of one, in the text.
std::vector<Log> read_logs(const Lines& lines);

}  // namespace flame::host::scores::logs::sbc
