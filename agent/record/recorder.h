#pragma once

#include "agent/symbols/binary_catalog.h"
#include "agent/target/command.h"
#include "agent/output/record_writer.h"
#include "agent/os/stop_signal.h"
#include "proto/control.pb.h"

namespace flame {

struct RecorderOptions {
  Command::Stdio command_stdio = Command::Stdio::kCaptured;
  bool embed_binaries = false;
};

// Makes one recording on the calling thread, whose priority it raises, and returns its End.
// Throws Error, with nothing written, if it cannot start; later only if the sink throws.
wire::End record(const wire::StartRecording& request, const RecorderOptions& options,
                 BinaryCatalog& catalog, const StopSignal& stop, RecordingSink& sink);

}  // namespace flame
