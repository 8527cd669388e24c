#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "host/profiling/model/board_tracks.h"
#include "host/profiling/model/profile.h"

namespace flame::host::tracks {

// Something in the board's state that bears on the profile.
struct Finding {
  std::string_view code;   // "clock-fell", "under-voltage" or "memory-short"
  std::string_view cause;  // "heat", "under-voltage", "clock-limit", "target", "others" or empty
  uint64_t from_ns = 0;    // The first and the last reading that show it.
  uint64_t to_ns = 0;
  std::string text;                         // A sentence. It may quote a sensor's name.
  std::vector<const model::Track*> tracks;  // Those of the profile that show it.
};

std::vector<Finding> findings_of(const model::Profile& profile);

}  // namespace flame::host::tracks
