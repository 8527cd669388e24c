// C++'s operators new and delete. An allocator such as jemalloc has its own, which never call
// malloc.
#include <array>

#include "agent/heap_library/allocator.h"
#include "agent/heap_library/loaded_symbols.h"

#if __SIZEOF_SIZE_T__ == 8
#define SIZE "m"
#else
#define SIZE "j"
#endif
#define ALIGNED "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"
// Each form, by its mangled name.
#define PLAIN_NEWS(X) X(New, "_Znw" SIZE) X(NewArray, "_Zna" SIZE)
#define OTHER_NEWS(X)                               \
  X(NewNothrow, "_Znw" SIZE NOTHROW)                \
  X(NewArrayNothrow, "_Zna" SIZE NOTHROW)           \
  X(NewAligned, "_Znw" SIZE ALIGNED)                \
  X(NewArrayAligned, "_Zna" SIZE ALIGNED)           \
  X(NewAlignedNothrow, "_Znw" SIZE ALIGNED NOTHROW) \
  X(NewArrayAlignedNothrow, "_Zna" SIZE ALIGNED NOTHROW)
#define PLAIN_DELETES(X)        \
  X(Delete, "_ZdlPv")           \
  X(DeleteArray, "_ZdaPv")      \
  X(DeleteSized, "_ZdlPv" SIZE) \
  X(DeleteArraySized, "_ZdaPv" SIZE)
#define OTHER_DELETES(X)                            \
  X(DeleteNothrow, "_ZdlPv" NOTHROW)                \
  X(DeleteArrayNothrow, "_ZdaPv" NOTHROW)           \
  X(DeleteAligned, "_ZdlPv" ALIGNED)                \
  X(DeleteArrayAligned, "_ZdaPv" ALIGNED)           \
  X(DeleteSizedAligned, "_ZdlPv" SIZE ALIGNED)      \
  X(DeleteArraySizedAligned, "_ZdaPv" SIZE ALIGNED) \
  X(DeleteAlignedNothrow, "_ZdlPv" ALIGNED NOTHROW) \
  X(DeleteArrayAlignedNothrow, "_ZdaPv" ALIGNED NOTHROW)
#define ALL_FORMS(X) PLAIN_NEWS(X) PLAIN_DELETES(X) OTHER_NEWS(X) OTHER_DELETES(X)

namespace flame::agent::heap_library {
namespace {

#define AS_ENUMERATOR(form, name) k##form,
#define AS_NAME(form, name) name,
enum Form : size_t { ALL_FORMS(AS_ENUMERATOR) kForms };
constexpr std::array<const char*, kForms> kMangledNames = {ALL_FORMS(AS_NAME)};

std::array<Function, kForms> next_operators;
// Those that the file with malloc defines. The others are taken to call malloc, which counts.
std::array<bool, kForms> is_of_allocator;
// The plain forms are the C++ library's, which only call malloc and free. Doing that here is
// faster, and tells the callers apart.
bool is_only_malloc;

bool is_cpp_library(const char* path) {
  const char* name = path;
  for (; *path != '\0'; ++path) name = *path == '/' ? path + 1 : name;
  for (const char* prefix : {"libstdc++.", "libc++.", "libc++abi."}) {
    size_t at = 0;
    while (prefix[at] != '\0' && prefix[at] == name[at]) ++at;
    if (prefix[at] == '\0') return true;
  }
  return false;
}

FLAME_HEAP_INLINE Function next_operator(Form form) {
  if (load(next_operators[form]) == nullptr) find_allocator();
  return load(next_operators[form]);
}

[[gnu::noinline]] void* call_new(size_t bytes, size_t site, Form form, uintptr_t second = 0,
                                 uintptr_t third = 0) {
  const Function next = next_operator(form);
  if (!is_of_allocator[form]) return next(bytes, second, third);
  return count_outermost(bytes, second, third, next, bytes, site);
}

FLAME_HEAP_INLINE void* call_plain_new(size_t bytes, Form form) {
  const size_t site = site_of_caller(bytes);
  if (__builtin_expect(!load(is_only_malloc), 0)) return keeping_frame(call_new(bytes, site, form));
  void* block = passes(site, bytes) ? next_malloc(bytes) : malloc_and_consider(bytes, site);
  // The C++ library knows the new-handler, and how to throw.
  return __builtin_expect(block != nullptr, 1) ? block : call_new(bytes, 0, form);
}

[[gnu::noinline]] void call_delete(void* block, uintptr_t second, uintptr_t third, Form form) {
  if (may_be_sampled(block)) forget(block);
  const Function next = next_operator(form);
  if (form < kNewNothrow && load(is_only_malloc)) return next_free(block);
  next(reinterpret_cast<uintptr_t>(block), second, third);
}

// Each is `free` itself if is_only_malloc, which spares the hooks a test.
using Delete = void (*)(void*, size_t);
#define AS_CALL(form, name) \
  [](void* block, size_t bytes) { call_delete(block, bytes, 0, k##form); },
Delete plain_deletes[] = {PLAIN_DELETES(AS_CALL)};

FLAME_HEAP_INLINE void call_plain_delete(void* block, size_t bytes, Form form) {
  if (may_be_sampled(block)) return call_delete(block, bytes, 0, form);
  plain_deletes[form - kDelete](block, bytes);
}

}  // namespace

[[gnu::cold]] void find_operators(const Definition& malloc, void* free) {
  bool are_plain = !malloc.is_also_ahead;
  for (size_t form = 0; form < kForms; ++form) {
    const Definition next = find_next(kMangledNames[form]);
    // A C program has none. Each plugin that it loads then gets its own, or its C++ library's.
    if (next.function == nullptr) withdraw(kMangledNames[form]);
    if (form < kNewNothrow) {
      are_plain &= !next.is_also_ahead && (next.function == nullptr || is_cpp_library(next.file));
    }
    is_of_allocator[form] = next.file == malloc.file;
    store(next_operators[form], reinterpret_cast<Function>(next.function));
  }
  store(is_only_malloc, are_plain);
  if (!are_plain) return;
  for (auto& function : plain_deletes) store(function, reinterpret_cast<Delete>(free));
}

#define AS_PLAIN_NEW(form, name)                    \
  void* hook##form(size_t) FLAME_HEAP_EXPORT(name); \
  void* hook##form(size_t bytes) {                  \
    return call_plain_new(bytes, k##form);          \
  }
#define AS_NEW(form, name)                                                                \
  void* hook##form(size_t, uintptr_t, uintptr_t) FLAME_HEAP_EXPORT(name);                 \
  void* hook##form(size_t bytes, uintptr_t second, uintptr_t third) {                     \
    return keeping_frame(call_new(bytes, site_of_caller(bytes), k##form, second, third)); \
  }
#define AS_PLAIN_DELETE(form, name)                       \
  void hook##form(void*, size_t) FLAME_HEAP_EXPORT(name); \
  void hook##form(void* block, size_t bytes) {            \
    call_plain_delete(block, bytes, k##form);             \
  }
#define AS_DELETE(form, name)                                           \
  void hook##form(void*, uintptr_t, uintptr_t) FLAME_HEAP_EXPORT(name); \
  void hook##form(void* block, uintptr_t second, uintptr_t third) {     \
    call_delete(block, second, third, k##form);                         \
  }
PLAIN_NEWS(AS_PLAIN_NEW)
OTHER_NEWS(AS_NEW)
PLAIN_DELETES(AS_PLAIN_DELETE)
OTHER_DELETES(AS_DELETE)

#ifdef __arm__
// The unwind tables name these, though the unwinder of an exception uses its own.
extern "C" void __aeabi_unwind_cpp_pr0() {}
extern "C" void __aeabi_unwind_cpp_pr1() {}
#endif

}  // namespace flame::agent::heap_library
