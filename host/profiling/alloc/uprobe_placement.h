#pragma once

#include "host/profiling/binaries/binary_finder.h"
#include "host/link/agent_link.h"

namespace flame {

// Asks the board for the target's binaries, and fills in `start.alloc` from their symbols here.
// Throws Error if the board cannot probe, or if there is nothing to probe.
void place_alloc_uprobes(AgentLink& link, const SearchPaths& paths, wire::StartRecording& start);

}  // namespace flame
