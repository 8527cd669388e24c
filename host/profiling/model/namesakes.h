#pragma once

#include "host/profiling/model/profile.h"

namespace flame::host::model {

// Views and exports merge by name. This renames the different functions that share one, as in
// "parse(int)", "helper (net.c)" or "run (libplugin.so)". Call it once the frames are complete.
void keep_namesakes_apart(Profile& profile);

}  // namespace flame::host::model
