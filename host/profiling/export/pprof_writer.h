#pragma once

#include <iosfwd>

#include "host/profiling/model/profile.h"

namespace flame {

// One measure, gzipped. Its own weights are the default sample type.
// Throws Error, having written nothing, if they do not fit the format's signed 64 bits.
void write_pprof(std::ostream& out, const Profile& profile, const Measure& measure);

}  // namespace flame
