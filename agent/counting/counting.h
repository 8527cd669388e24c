#pragma once

#include <functional>

#include "agent/output/record_writer.h"
#include "agent/os/stop_signal.h"
#include "proto/control.pb.h"

namespace flame {

// Counts one run on the calling thread. `sink` gets the progress and the command's output, and
// `send` all the Counts but the End, which is returned once everything is closed. Throws Error.
wire::End count_events(const wire::StartCounting& request, const StopSignal& stop,
                       RecordingSink& sink, const std::function<void(const wire::Reply&)>& send);

}  // namespace flame
