#pragma once

#include <string>

#include "host/link/agent_link.h"

namespace flame::host::link {

// Gives the agent a file for the next benchmark's program. Returns false if the user interrupted
// that. Throws Error.
bool upload(AgentLink& link, const std::string& path, const std::string& name);

}  // namespace flame::host::link
