#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "host/profiling/model/profile.h"

namespace flame::host::page {

nlohmann::json unit_json(const support::Unit& unit);

// The whole profile as the JSON that host/viewer/model/decode.ts reads. It has no '<', so it can
// stand inside a script element. `shown_first` need not be one of the profile's own measures.
std::string page_data(const model::Profile& profile, const model::Measure& shown_first,
                      std::string_view title, bool with_overview = true);

}  // namespace flame::host::page
