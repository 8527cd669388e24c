#pragma once

#include <string>
#include <vector>

#include "host/profiling/model/profile.h"

namespace flame::host::annotate {

// The sampled frames of the functions that a user means by `name`: those called exactly that, or
// else those that differ in parameters, template arguments or leading scopes.
// Throws Error, with the nearest names, if there are none.
std::vector<model::FrameId> frames_named(const model::Profile& profile,
                                         const model::Measure& measure, const std::string& name);

}  // namespace flame::host::annotate
