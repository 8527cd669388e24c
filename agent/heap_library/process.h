#pragma once

#include "agent/heap_library/shared_heap.h"
#include "agent/heap_library/strata.h"

namespace flame::agent::heap_library {

// It has pages to itself, which the kernel wipes at a fork, so that a child starts afresh.
struct alignas(1 << 16) Process {
  // Null until `set_up` has been called.
  const uint32_t* is_wanted;
  SharedHeap* heap;
  BlockTable* blocks;  // Null until a block has been sampled.
  uint32_t is_setting_up;
  uint32_t salt;  // For random numbers, or a child would draw its parent's.
  // A thread's strata are small, so that it soon notices when a site's shift falls. What they pick
  // is thinned again by these.
  struct Thinning {
    Strata<uint32_t> strata;
    uint32_t is_taken;
  } thinnings[kSites];
};
extern Process process [[gnu::visibility("hidden")]];

// Makes the process's shared memory, and tells any agent that is recording. Returns null if that
// failed, or if another thread is doing it now. It changes errno.
SharedHeap* set_up();

uint64_t monotonic_ns();

}  // namespace flame::agent::heap_library
