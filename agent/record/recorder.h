#pragma once

#include "agent/os/doorbell.h"
#include "agent/os/stop_signal.h"
#include "agent/output/record_writer.h"
#include "agent/symbols/binary_catalog.h"
#include "agent/target/command.h"
#include "proto/control.pb.h"

namespace flame::agent::record {

struct RecorderOptions {
  target::Command::Stdio command_stdio = target::Command::Stdio::kCaptured;
  bool embed_binaries = false;
  const os::Doorbell* host_signal = nullptr;  // Rung for a SIGUSR2 that a host passes on.
};

// Makes one recording on the calling thread, whose priority it raises, and returns its End.
// Throws Error, with nothing written, if it cannot start; later only if the sink throws.
wire::End record(const wire::StartRecording& request, const RecorderOptions& options,
                 symbols::BinaryCatalog& catalog, const os::StopSignal& stop,
                 output::RecordingSink& sink);

}  // namespace flame::agent::record
