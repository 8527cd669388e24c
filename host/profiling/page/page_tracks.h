#pragma once

#include <nlohmann/json_fwd.hpp>

#include "host/profiling/model/profile.h"

namespace flame::host::page {

// What host/viewer/board/model.ts reads. However long the recording, each track is a bounded number
// of cells, with the least and the most of each. The profile must have tracks.
nlohmann::json board_tracks_json(const model::Profile& profile, uint64_t tick_ns);

}  // namespace flame::host::page
