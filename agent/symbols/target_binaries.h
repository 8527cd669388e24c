#pragma once

#include "agent/symbols/binary_catalog.h"
#include "proto/control.pb.h"

namespace flame::agent::symbols {

// The file that a command runs: the one on the PATH, or a script's interpreter. Throws Error.
std::string program_of_command(const std::string& name);

// Announces the files that a request's processes have mapped as code, and those that its command
// will start with. Throws Error.
wire::TargetBinaries list_target_binaries(const wire::StartRecording& request,
                                          BinaryCatalog& catalog);

}  // namespace flame::agent::symbols
