#pragma once

#include <string>
#include <string_view>

#include "host/profiling/model/profile.h"

namespace flame::host::page {

// The whole profile as the JSON that host/viewer/model/decode.ts reads. It has no '<', so it can
// stand inside a script element. `shown_first` need not be one of the profile's own measures.
std::string page_data(const model::Profile& profile, const model::Measure& shown_first,
                      std::string_view title);

}  // namespace flame::host::page
