#pragma once

#include "host/cli/command_line.h"
#include "proto/recording_options.h"

namespace flame {

void declare_recording_flags(Arguments& arguments, RecordingFlags& flags);

}  // namespace flame
