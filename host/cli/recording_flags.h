#pragma once

#include "common/options/recording_options.h"
#include "host/cli/command_line.h"

namespace flame::host::cli {

// -p, --name, -a and the command. `verb` is what will be done to them.
void declare_target_flags(Arguments& arguments, options::RecordingFlags& flags,
                          const std::string& verb);
void declare_recording_flags(Arguments& arguments, options::RecordingFlags& flags);

}  // namespace flame::host::cli
