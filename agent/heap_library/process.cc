#include "agent/heap_library/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/heap_library/loaded_symbols.h"

// The memory is made and announced as that of spans is.
#define FLAME_SPAN_FILE_ FLAME_HEAP_FILE
#define FLAME_SPAN_MAILBOX_ FLAME_HEAP_MAILBOX
#define FLAME_SPAN_FILE_BYTES_ sizeof(flame::agent::heap_library::SharedHeap)
#include <flame_span.h>

namespace flame::agent::heap_library {
namespace {

// A program may count on the low numbers, and write to 1 and 2 though they were closed. A script
// may name a round one, which bash would then take for its own.
constexpr long kLowestDescriptor = 877;
constexpr uint32_t kNeverWanted = 0;
constexpr int32_t kFirstCreditBytes = 64 * kSampleCostBytes;

// A child has what its parent's first call found, since another thread may have been unloading a
// file.
bool is_bypassed() {
  static int known;  // The answer plus 1.
  if (known == 0) known = 1 + find_next("malloc").is_also_ahead;
  return known == 2;
}

long make_file() {
  const long file = flame_span_make_file_();
  const long moved =
      file < 0 ? file : ::syscall(SYS_fcntl, file, F_DUPFD_CLOEXEC, kLowestDescriptor);
  if (moved < 0) return file;
  ::syscall(SYS_close, file);
  return moved;
}

[[gnu::cold]] SharedHeap* make_heap() {
  flame_span_replace_file_(-1);  // The parent's.
  if (::syscall(SYS_madvise, &process, sizeof process, MADV_WIPEONFORK) != 0) return nullptr;
  const long file = make_file();
  if (file < 0) return nullptr;
  flame_span_replace_file_(file);
  auto* heap = static_cast<SharedHeap*>(
      flame_span_map_(sizeof(SharedHeap), PROT_READ | PROT_WRITE, file, 0, MADV_DONTFORK));
  if (heap == nullptr) return nullptr;
  ::syscall(SYS_madvise, heap, sizeof *heap, MADV_DONTDUMP);
  heap->pid = ::syscall(SYS_getpid);
  heap->is_bypassed = is_bypassed();
  for (Site& site : heap->sites) site.credit = kFirstCreditBytes;
  flame_span_mark_(file);
  // An agent needs a moment to notice, and programs allocate most as they start.
  store(flame_span_post_(file) != 0 ? heap->is_wanted : heap->is_unheard, 1);
  return heap;
}

}  // namespace

Process process;

SharedHeap* set_up() {
  if (__atomic_exchange_n(&process.is_setting_up, 1, __ATOMIC_RELAXED) == 0) {
    SharedHeap* heap = make_heap();
    process.salt = static_cast<uint32_t>(monotonic_ns());
    __atomic_store_n(&process.heap, heap, __ATOMIC_RELEASE);
    __atomic_store_n(&process.is_wanted, heap != nullptr ? &heap->is_wanted : &kNeverWanted,
                     __ATOMIC_RELEASE);
  }
  return __atomic_load_n(&process.heap, __ATOMIC_ACQUIRE);
}

// Not by way of clock_gettime, which another preloaded library may falsify.
uint64_t monotonic_ns() {
  flame_span_time_ now{};
  ::syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
  return uint64_t{static_cast<unsigned long>(now.seconds)} * 1'000'000'000 + now.nanoseconds;
}

}  // namespace flame::agent::heap_library
