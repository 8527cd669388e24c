#pragma once

#include <vector>

#include "host/profiling/model/profile.h"

namespace flame::host::flame_file {

// How many frames of `path`, which starts at the outermost, say where a thread waits or wakes
// another, rather than how.
size_t frames_of_place(const model::Profile& profile, const std::vector<model::FrameId>& path);

}  // namespace flame::host::flame_file
