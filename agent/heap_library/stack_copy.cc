#include "agent/heap_library/stack_copy.h"

#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "agent/heap_library/shared_heap.h"

namespace flame::agent::heap_library {
namespace {

constexpr uintptr_t kSmallestPageBytes = 4096;
// The usual limit of a stack's size.
constexpr uintptr_t kDeepestStackBytes = 8 << 20;
// Where a fiber's or a signal handler's stack ends is not known.
constexpr uint32_t kForeignStackBytes = 32 << 10;

thread_local bool is_first_thread;

// The first thread's frames end below the environment's pointers, unless those have been moved.
// glibc and musl keep another thread's variables just above its stack. 0 for any other stack.
uintptr_t bytes_to_top(uintptr_t sp) {
  const uintptr_t above_pointers = ::getauxval(AT_RANDOM);
  const auto pointers = reinterpret_cast<uintptr_t>(environ);
  if (above_pointers - sp < kDeepestStackBytes) {
    const uintptr_t top = pointers > sp && pointers < above_pointers ? pointers : above_pointers;
    return std::min<uintptr_t>(top - sp, kLargestStackBytes);
  }
  const uintptr_t to_variables = reinterpret_cast<uintptr_t>(&is_first_thread) - sp;
  return !is_first_thread && to_variables <= kLargestStackBytes ? to_variables : 0;
}

// A guard page shows that the top is another stack's. The kernel reads the set of signals before it
// looks at the first argument, which is no valid one.
bool is_readable(uintptr_t sp, uintptr_t bytes) {
  for (uintptr_t page = (sp | (kSmallestPageBytes - 1)) + 1; page - sp < bytes;
       page += kSmallestPageBytes) {
    if (::syscall(SYS_rt_sigprocmask, -1L, page, 0L, 8L) != -1 || errno != EINVAL) return false;
  }
  return true;
}

[[gnu::constructor]] void note_first_thread() {
  is_first_thread = true;
}

uint32_t copy_words(uintptr_t from, void* out, uint32_t bytes) {
  for (size_t i = 0; i < bytes / sizeof(uintptr_t); ++i) {
    static_cast<uintptr_t*>(out)[i] = reinterpret_cast<const uintptr_t*>(from)[i];
  }
  return bytes - bytes % sizeof(uintptr_t);
}

}  // namespace

StackCopy::StackCopy(uintptr_t sp)
    : sp_(sp),
      most_bytes_(bytes_to_top(sp)),
      is_thread_stack_(most_bytes_ != 0 && is_readable(sp, most_bytes_)) {
  if (!is_thread_stack_) most_bytes_ = kForeignStackBytes;
}

uint32_t StackCopy::copy_to(void* out) const {
  if (is_thread_stack_) return copy_words(sp_, out, most_bytes_);
  // What lies beyond may be unmapped at any moment, which the kernel survives.
  iovec to{out, most_bytes_};
  iovec from{reinterpret_cast<void*>(sp_), most_bytes_};
  const long bytes = ::syscall(SYS_process_vm_readv, ::syscall(SYS_gettid), &to, 1L, &from, 1L, 0L);
  return bytes > 0 ? bytes : copy_words(sp_, out, kSmallestPageBytes - sp_ % kSmallestPageBytes);
}

}  // namespace flame::agent::heap_library
