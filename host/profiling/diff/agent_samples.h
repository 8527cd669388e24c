#pragma once

#include "host/profiling/model/profile.h"

namespace flame::host::diff {

// Removes the agent's own process from a recording of the whole system, with a warning. Its work
// depends on what the host has yet to fetch, so it differs between runs of an unchanged board.
void leave_out_agent(model::Profile& profile);

}  // namespace flame::host::diff
