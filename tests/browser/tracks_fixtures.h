#pragma once

// Profiles with made-up board tracks, whose truth tracks.test.ts knows.

#include <cstdint>
#include <string>

#include "host/profiling/model/profile.h"

namespace flame::fixtures {

// The chip is hot and its clock low from 40% to 60% of the run. The sensor is silent from 80% to
// 90%, and memory dips in one reading alone, at 25%. There are 13 tracks.
host::model::Profile hot_run(uint64_t seconds, const std::string& sensor);

}  // namespace flame::fixtures
