// The C library's allocation functions. Each calls the next definition, whoever's it is.
#include <cerrno>

#include "agent/heap_library/allocator.h"
#include "agent/heap_library/loaded_symbols.h"

namespace flame::agent::heap_library {

void* hook_malloc(size_t bytes) FLAME_HEAP_EXPORT("malloc");
void* hook_calloc(size_t count, size_t bytes) FLAME_HEAP_EXPORT("calloc");
void* hook_realloc(void* block, size_t bytes) FLAME_HEAP_EXPORT("realloc");
void* hook_reallocarray(void* block, size_t count, size_t bytes) FLAME_HEAP_EXPORT("reallocarray");
void* hook_aligned_alloc(size_t alignment, size_t bytes) FLAME_HEAP_EXPORT("aligned_alloc");
void* hook_memalign(size_t alignment, size_t bytes) FLAME_HEAP_EXPORT("memalign");
int hook_posix_memalign(void** out, size_t alignment, size_t bytes)
    FLAME_HEAP_EXPORT("posix_memalign");
void* hook_valloc(size_t bytes) FLAME_HEAP_EXPORT("valloc");
void* hook_pvalloc(size_t bytes) FLAME_HEAP_EXPORT("pvalloc");
void hook_free(void* block) FLAME_HEAP_EXPORT("free");
// Few C libraries have these, and `free` may always stand in for them.
void hook_free_sized(void* block, size_t bytes) FLAME_HEAP_EXPORT("free_sized");
void hook_free_aligned_sized(void* block, size_t alignment, size_t bytes)
    FLAME_HEAP_EXPORT("free_aligned_sized");
// AddressSanitizer would refuse to start behind another library.
const char* sanitizer_options() FLAME_HEAP_EXPORT("__asan_default_options");

namespace {

enum Kind {
  kCalloc,
  kRealloc,
  kAlignedAlloc,
  kMemalign,
  kPosixMemalign,
  kValloc,
  kPvalloc,
  kKinds
};
constexpr char kKindNames[kKinds][16] = {"calloc",         "realloc", "aligned_alloc", "memalign",
                                         "posix_memalign", "valloc",  "pvalloc"};

Function next_functions[kKinds];

void* refuse(uintptr_t = 0, uintptr_t = 0, uintptr_t = 0) {
  errno = ENOMEM;
  return nullptr;
}

void* first_malloc(size_t bytes) {
  find_allocator();
  return next_malloc(bytes);
}

void first_free(void* block) {
  find_allocator();
  next_free(block);
}

FLAME_HEAP_INLINE Function next_function(Kind kind) {
  if (load(next_functions[kind]) == nullptr) find_allocator();
  return load(next_functions[kind]);
}

FLAME_HEAP_INLINE void* call_counted(Kind kind, size_t bytes, uintptr_t first, uintptr_t second) {
  return keeping_frame(
      count_outermost(first, second, 0, next_function(kind), bytes, site_of_caller(bytes)));
}

FLAME_HEAP_INLINE void* call_realloc(void* block, size_t bytes) {
  if (may_be_sampled(block)) forget(block);
  return call_counted(kRealloc, bytes, reinterpret_cast<uintptr_t>(block), bytes);
}

void* call_posix_memalign(uintptr_t error, uintptr_t alignment, uintptr_t bytes) {
  void* block = nullptr;
  const auto next = reinterpret_cast<decltype(&hook_posix_memalign)>(
      reinterpret_cast<void*>(next_function(kPosixMemalign)));
  *reinterpret_cast<int*>(error) = next(&block, alignment, bytes);
  return block;
}

[[gnu::noinline]] void forget_and_free(void* block) {
  forget(block);
  next_free(block);
}

FLAME_HEAP_INLINE void free_block(void* block) {
  may_be_sampled(block) ? forget_and_free(block) : next_free(block);
}

}  // namespace

void* (*next_malloc)(size_t) = first_malloc;
void (*next_free)(void*) = first_free;

// Another library's constructor may allocate before this one runs. Starting a thread does, and so
// does loading a file.
[[gnu::constructor, gnu::cold]] void find_allocator() {
  if (next_free != first_free) return;
  const Definition malloc = find_next("malloc");
  store(next_malloc, reinterpret_cast<decltype(next_malloc)>(malloc.function));
  for (size_t kind = 0; kind < kKinds; ++kind) {
    void* found = find_next(kKindNames[kind]).function;
    store(next_functions[kind], found != nullptr ? reinterpret_cast<Function>(found) : refuse);
  }
  void* free = find_next("free").function;
  find_operators(malloc, free);
  store(next_free, reinterpret_cast<decltype(next_free)>(free));
}

[[gnu::noinline]] void* malloc_and_consider(size_t bytes, size_t site) {
  const bool was_inner = is_inner_call();
  void* block = next_malloc(bytes);
  consider(was_inner ? nullptr : block, bytes, site);
  return block;
}

// No allocator's malloc calls another hook, so this one can leave by a jump.
void* hook_malloc(size_t bytes) {
  const size_t site = site_of_caller(bytes);
  return passes(site, bytes) ? next_malloc(bytes) : keeping_frame(malloc_and_consider(bytes, site));
}

void* hook_calloc(size_t count, size_t bytes) {
  return call_counted(kCalloc, count * bytes, count, bytes);
}

void* hook_realloc(void* block, size_t bytes) {
  return call_realloc(block, bytes);
}

void* hook_reallocarray(void* block, size_t count, size_t bytes) {
  return __builtin_mul_overflow(count, bytes, &bytes) ? refuse() : call_realloc(block, bytes);
}

void* hook_aligned_alloc(size_t alignment, size_t bytes) {
  return call_counted(kAlignedAlloc, bytes, alignment, bytes);
}

void* hook_memalign(size_t alignment, size_t bytes) {
  return call_counted(kMemalign, bytes, alignment, bytes);
}

int hook_posix_memalign(void** out, size_t alignment, size_t bytes) {
  int error = 0;
  void* block = count_outermost(reinterpret_cast<uintptr_t>(&error), alignment, bytes,
                                call_posix_memalign, bytes, site_of_caller(bytes));
  if (error == 0) *out = block;
  return error;
}

void* hook_valloc(size_t bytes) {
  return call_counted(kValloc, bytes, bytes, 0);
}

void* hook_pvalloc(size_t bytes) {
  return call_counted(kPvalloc, bytes, bytes, 0);
}

void hook_free(void* block) {
  free_block(block);
}

void hook_free_sized(void* block, size_t /*bytes*/) {
  free_block(block);
}

void hook_free_aligned_sized(void* block, size_t /*alignment*/, size_t /*bytes*/) {
  free_block(block);
}

const char* sanitizer_options() {
  return "verify_asan_link_order=0";
}

}  // namespace flame::agent::heap_library
