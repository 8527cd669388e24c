#pragma once

#include "host/link/agent_link.h"
#include "host/profiling/binaries/binary_finder.h"

namespace flame::host::alloc {

// Asks the board for the target's binaries, and fills in `start.alloc` from their symbols here.
// It stays empty if the agent will use its heap library instead. Throws Error if the board cannot
// probe, or if there is nothing to probe.
void place_alloc_uprobes(link::AgentLink& link, const binaries::SearchPaths& paths,
                         wire::StartRecording& start);

}  // namespace flame::host::alloc
