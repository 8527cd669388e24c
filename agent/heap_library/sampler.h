// Picks blocks by bytes, and passes them to the agent. It takes no lock and never waits.
#pragma once

#include "agent/heap_library/process.h"

#define FLAME_HEAP_INLINE [[gnu::always_inline]] inline
// Under the name that programs call, without meeting the C library's declaration of it.
#define FLAME_HEAP_EXPORT(name) __asm__(name) __attribute__((visibility("default")))

// So that a hook reaches these without a table.
#pragma GCC visibility push(hidden)

namespace flame::agent::heap_library {

struct ThreadState {
  // A size that is a power of two spares each request two instructions.
  struct alignas(8) : Strata<uint16_t> {
  } sites[kSites];
  uintptr_t outer_call;  // The stack pointer in a hook whose allocator may call other hooks.
  uint32_t random;
  uint32_t pid;  // In which it had the tid.
  uint32_t tid;
  bool is_busy;
};
extern constinit thread_local ThreadState thread;

// Sites that differ only a little never collide, wherever the program is loaded. Sizes tell apart
// some of the callers of a wrapper.
FLAME_HEAP_INLINE size_t site_of_caller(size_t bytes) {
  const auto caller = reinterpret_cast<uintptr_t>(__builtin_return_address(0));
  const auto frame = reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa());
  return (caller / arch::kNative.instruction_alignment + frame / 16 + (bytes < 1024)) % kSites;
}

// Counts the request, and returns true if there is no more to do for it. Nearly all end here.
FLAME_HEAP_INLINE bool passes(size_t site, size_t bytes) {
  const size_t countdown = thread.sites[site].countdown;
  if (__builtin_expect(bytes < countdown, 1)) {
    thread.sites[site].countdown = countdown - bytes;
    return true;
  }
  const uint32_t* is_wanted = load(process.is_wanted);
  return is_wanted != nullptr && load(*is_wanted) == 0;
}

// For a request that did not pass, with the block that it got or null.
void consider(void* block, size_t bytes, size_t site);

// Prevents a tail call, so that the hook's frame is there to give the function's name.
FLAME_HEAP_INLINE void* keeping_frame(void* block) {
  asm volatile("" : "+r"(block));
  return block;
}

// An exception may leave `outer_call` set, so only a call that is just below it is an inner one.
FLAME_HEAP_INLINE bool is_inner_call() {
  constexpr uintptr_t kDeepestInnerCallBytes = 1024;
  return thread.outer_call - stack_pointer() - 1 < kDeepestInnerCallBytes;
}

// Any function of an allocator. None has more than three arguments, and each fits a register.
using Function = void* (*)(uintptr_t, uintptr_t, uintptr_t);

// Counts the block that `allocate` returns, but not what the allocator asks of other hooks to make
// it. musl's calloc calls malloc, for example.
void* count_outermost(uintptr_t first, uintptr_t second, uintptr_t third, Function allocate,
                      size_t bytes, size_t site);

FLAME_HEAP_INLINE bool may_be_sampled(const void* block) {
  const BlockTable* blocks = load(process.blocks);
  return __builtin_expect(blocks != nullptr && blocks->may_hold(reinterpret_cast<uintptr_t>(block)),
                          0);
}
// Call it before the block is freed, since another thread may then be given its address.
void forget(const void* block);

}  // namespace flame::agent::heap_library

#pragma GCC visibility pop
