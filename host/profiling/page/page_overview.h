#pragma once

#include <nlohmann/json_fwd.hpp>

#include "host/profiling/views/call_tree.h"
#include "host/profiling/views/overview.h"

namespace flame::host::page {

// The Overview of host/viewer/model/profile.ts.
nlohmann::json page_overview_json(const model::Profile& profile, const views::FunctionTable& table,
                                  const views::Overview& overview);

}  // namespace flame::host::page
