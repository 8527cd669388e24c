#pragma once

#include <ostream>

#include "host/profiling/model/profile.h"
#include "host/support/json.h"

namespace flame::host::views {

// A sentence for each finding, after an empty line. Nothing if the board's state was unremarkable.
void write_track_findings(std::ostream& out, const model::Profile& profile);

// The findings, and the range of each track. The profile must have tracks.
support::Json tracks_json(const model::Profile& profile);

}  // namespace flame::host::views
