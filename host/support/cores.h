#pragma once

#include <sched.h>

#include <cstddef>

namespace flame::host::support {

// Those that the affinity mask allows, as taskset or a container sets it.
inline size_t usable_cores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

}  // namespace flame::host::support
