#pragma once

#include <functional>

#include "agent/os/stop_signal.h"
#include "agent/output/record_writer.h"
#include "proto/control.pb.h"

namespace flame::agent::counting {

// Counts one run on the calling thread. `sink` gets the progress and the command's output, and
// `send` all the Counts but the End, which is returned once everything is closed. Throws Error.
wire::End count_events(const wire::StartCounting& request, const os::StopSignal& stop,
                       output::RecordingSink& sink,
                       const std::function<void(const wire::Reply&)>& send);

}  // namespace flame::agent::counting
