#pragma once

#include <span>

#include "agent/target/command.h"
#include "agent/output/record_writer.h"
#include "agent/os/stop_signal.h"

namespace flame {

// Forwards the command's output, if any, until `stop` is raised, the command exits, one of `others`
// is readable or the time is up. May return early. Returns true if asked to stop.
bool wait_relaying_output(const StopSignal& stop, uint64_t timeout_ns, Command* command,
                          RecordingSink& sink, std::span<const UniqueFd> others = {});

// Records in `end` how the command exited, or ends it, and forwards its remaining output.
void finish_command(Command& command, RecordingSink& sink, wire::End& end);

}  // namespace flame
