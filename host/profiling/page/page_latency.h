#pragma once

// Waits and spans, as the JSON that host/viewer/latency/model/decode.ts reads.

#include <nlohmann/json_fwd.hpp>

#include "host/profiling/model/profile.h"

namespace flame::host::page {

// The unit of time of a page that has them.
inline constexpr uint64_t kLatencyTickNs = base::kNsPerUs;

inline bool has_waits_or_spans(const model::Profile& profile) {
  return !profile.scheduling.waits.empty() || !profile.spans.empty();
}

nlohmann::json latency_json(const model::Profile& profile);

// The columns of a measure with durations, by tid and then by time. The page draws threads in that
// order, and most rows then start where the last one ended, which takes no room to say.
nlohmann::json rows_by_thread_json(const model::Profile& profile, const model::Measure& measure);

}  // namespace flame::host::page
