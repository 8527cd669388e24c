#pragma once

#include <iosfwd>

#include "host/profiling/model/profile.h"

namespace flame {

// speedscope's JSON: a profile for each thread, heaviest first, with its samples in order of time.
void write_speedscope(std::ostream& out, const Profile& profile, const Measure& measure);

}  // namespace flame
