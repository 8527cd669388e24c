#pragma once

#include <poll.h>

#include <initializer_list>
#include <span>

#include "agent/os/stop_signal.h"
#include "agent/output/record_writer.h"
#include "agent/target/command.h"

namespace flame::agent::target {

// Forwards the command's output, if any, until `stop` is raised, the command exits, one of `others`
// or `also` is readable or the time is up. May return early. Returns true if asked to stop.
bool wait_relaying_output(const os::StopSignal& stop, uint64_t timeout_ns, Command* command,
                          output::RecordingSink& sink, std::span<const base::UniqueFd> others = {},
                          std::initializer_list<pollfd*> also = {});

// Records in `end` how the command exited, or ends it, and forwards its remaining output.
void finish_command(Command& command, output::RecordingSink& sink, wire::End& end);

}  // namespace flame::agent::target
