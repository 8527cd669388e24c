#pragma once

// Profiles with a history of the heap, whose truth memory.test.ts knows.

#include <string>

#include "host/profiling/model/profile.h"

namespace flame::fixtures {

struct HeapOptions {
  uint64_t seconds = 3600;
  uint64_t steps = 200;
  bool leaks = true;
  bool maps_memory = false;  // A second process does, and its heap stays level.
  std::string suffix;        // Of every name.
};

// Over the whole run, remember_session leaks 1,000 KiB. cache_put reaches 400 KiB in the first
// fifth, load_config holds 100 KiB throughout, and unpack gives back its 200 KiB before the middle.
host::model::Profile heap_run(const HeapOptions& options);

}  // namespace flame::fixtures
