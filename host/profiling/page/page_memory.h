#pragma once

// The heap's growth, as the JSON that host/viewer/memory/model.ts reads.

#include <nlohmann/json_fwd.hpp>

#include "host/profiling/model/profile.h"
#include "host/profiling/views/call_tree.h"

namespace flame::host::page {

// Its size does not depend on the length of the recording.
nlohmann::json memory_json(const model::Profile& profile, const views::FunctionTable& table,
                           uint64_t tick_ns);

}  // namespace flame::host::page
