#pragma once

#include "host/cli/command_line.h"
#include "common/options/recording_options.h"

namespace flame {

// -p, --name, -a and the command. `verb` is what will be done to them.
void declare_target_flags(Arguments& arguments, RecordingFlags& flags, const std::string& verb);
void declare_recording_flags(Arguments& arguments, RecordingFlags& flags);

}  // namespace flame
