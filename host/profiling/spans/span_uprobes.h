#pragma once

#include <string>
#include <vector>

#include "host/link/agent_link.h"
#include "host/profiling/binaries/binary_finder.h"

namespace flame::host::spans {

// Asks the board for the target's binaries, and fills in `start.spans` from their symbols here.
// Throws Error if the board cannot probe, or if one of the functions cannot be timed.
void place_span_uprobes(link::AgentLink& link, const binaries::SearchPaths& paths,
                        const std::vector<std::string>& functions, wire::StartRecording& start);

}  // namespace flame::host::spans
