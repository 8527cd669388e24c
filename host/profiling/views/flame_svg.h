#pragma once

#include <iosfwd>
#include <string_view>

#include "host/profiling/model/profile.h"

namespace flame::host::views {

// What a picture says in place of a graph, if the measure has no rows.
std::string_view empty_text(const model::Measure& measure);

// An SVG that is complete without its script, which adds zoom and search. An empty title is made
// from the profile's origin.
void write_flame_svg(std::ostream& out, const model::Profile& profile,
                     const model::Measure& measure, std::string_view title);

}  // namespace flame::host::views
