#pragma once

#include "host/board/cpuinfo.h"
#include "host/board/description.h"

namespace flame {

// What the entry says of one core, as a cluster with no CPUs yet. `processors` is how many the
// board has.
ClusterDescription describe_entry(const CpuinfoEntry& entry, size_t processors);

// The board's architecture, model and signs of an emulator.
BoardDescription describe_platform(const Cpuinfo& cpuinfo);

}  // namespace flame
