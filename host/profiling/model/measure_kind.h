#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "host/support/units.h"

namespace flame::host::model {

// kEvent is a sampled event, and anything that another tool's file holds.
enum class MeasureKind : uint8_t { kEvent, kOffCpu, kWall, kAlloc, kHeap, kLeaks };

// Views, exports, --help and the page know a measure only through its row here.
struct MeasureInfo {
  std::string_view name;  // For --view. An event goes by its own.
  std::string_view flag;  // Which records it.
  support::Unit::Kind unit = support::Unit::kSamples;
  // A row is a span of a thread's time: it starts at time_ns, and lasts its weight in microseconds.
  bool has_duration = false;
  bool has_running_time = false;    // Its spans are not only waits.
  std::string_view pprof_type;      // The sample type of its weights, in Go's words.
  std::string_view pprof_row_type;  // That of a second column, which counts its rows.
};

// In the order of MeasureKind.
inline constexpr MeasureInfo kMeasures[] = {{},
                                            {.name = "off-cpu",
                                             .flag = "--off-cpu",
                                             .unit = support::Unit::kMicroseconds,
                                             .has_duration = true,
                                             .pprof_type = "off_cpu"},
                                            {.name = "wall",
                                             .flag = "--off-cpu",
                                             .unit = support::Unit::kMicroseconds,
                                             .has_duration = true,
                                             .has_running_time = true,
                                             .pprof_type = "wall"},
                                            {.name = "alloc",
                                             .flag = "--alloc",
                                             .unit = support::Unit::kBytes,
                                             .pprof_type = "alloc_space",
                                             .pprof_row_type = "alloc_objects"},
                                            {.name = "heap",
                                             .flag = "--alloc",
                                             .unit = support::Unit::kBytes,
                                             .pprof_type = "inuse_space",
                                             .pprof_row_type = "inuse_objects"},
                                            {.name = "leaks",
                                             .flag = "--alloc",
                                             .unit = support::Unit::kBytes,
                                             .pprof_type = "inuse_space",
                                             .pprof_row_type = "inuse_objects"}};

constexpr const MeasureInfo& info_of(MeasureKind kind) {
  return kMeasures[static_cast<size_t>(kind)];
}

// Null for the name of an event.
inline const MeasureInfo* find_measure_info(std::string_view name) {
  const auto* found =
      std::ranges::find(kMeasures + 1, std::end(kMeasures), name, &MeasureInfo::name);
  return found == std::end(kMeasures) ? nullptr : found;
}

}  // namespace flame::host::model
