#pragma once

#include "agent/heap_library/loaded_symbols.h"
#include "agent/heap_library/sampler.h"

#pragma GCC visibility push(hidden)

namespace flame::agent::heap_library {

// The allocator behind this library. Until they are found, these are functions that find them.
extern void* (*next_malloc)(size_t);
extern void (*next_free)(void*);

// Any hook calls it, unless it has run.
void find_allocator();
void find_operators(const Definition& malloc, void* free);

// For a request that did not pass.
void* malloc_and_consider(size_t bytes, size_t site);

}  // namespace flame::agent::heap_library

#pragma GCC visibility pop
