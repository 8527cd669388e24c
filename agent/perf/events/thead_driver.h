#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace flame::agent::events {

// T-Head's kernels have two PMU drivers, which both register as thead_xt_pmu. Each indexes an array
// out of bounds for some events, and gives a fixed counter to an event without checking that it is
// free.
struct TheadDriver {
  enum Kind {
    kAbsent,
    kC900,          // thead_c900_pmu.c: only cycles and instructions have fixed counters.
    kV1,            // thead_xt_pmu_v1.c: all do, and a raw code is the number of a counter.
    kUnidentified,  // Gets the limits of both.
  };
  static constexpr uint32_t kCounters = 32;

  // `root` is a prefix for every path, for tests.
  static TheadDriver find(const std::string& root = "");

  bool mishandles(uint32_t type, uint64_t config) const;
  // The counter that an event takes even if another event is using it. It is below kCounters.
  std::optional<uint32_t> fixed_counter(uint32_t type, uint64_t config) const;
  // The raw config for one of the core's event codes. Nothing if the driver cannot count it.
  std::optional<uint64_t> raw_config(uint64_t code) const;

  Kind kind = kAbsent;
  std::string lock_path;  // A file that every agent on the board may read.
};

// The running kernel's driver. Tests assign another.
TheadDriver& thead_driver();

}  // namespace flame::agent::events
