#pragma once

#include "host/profiling/model/profile.h"

namespace flame::fixtures {

// 24 hours of a server with 8 threads on 4 CPUs, in 20,000 stacks of which a few are common. Its
// load rises and falls by a third around `samples_per_second`. Besides that:
// - rotate_logs takes half as much again for the first 20 s of every half hour,
// - compress_backup does so from 3 h to 3 h 40 min,
// - rebuild_index has three times that many samples in second 51,234 alone, and
// - nothing was recorded from 20 h to 20 h 30 min.
// The board's tracks are those of hot_run.
host::model::Profile day(uint32_t samples_per_second);

}  // namespace flame::fixtures
