/* Marks frames and requests as spans, for flamehost. It is for C and C++, and needs no library.
 *
 *   void draw_frame(void) {
 *     FLAME_SPAN("frame");                            // to the end of the block
 *     ...
 *   }
 *
 *   flame_span span = flame_span_begin("request");    // or between any two points of a thread
 *   ...
 *   flame_span_end(span);
 *
 * A name is cut to 40 bytes, and must stay unchanged until its span ends. Spans may nest. They
 * never block, keep errno, and may be used in any thread, in a signal handler and after fork. They
 * do nothing if FLAME_SPAN_DISABLE is defined, or on a system that flamehost does not support.
 *
 * docs/spans.md has the costs and limits. SPDX-License-Identifier: MIT
 */
#ifndef FLAME_SPAN_H
#define FLAME_SPAN_H

#include <stdint.h>

typedef struct flame_span {
  uint64_t start_; /* 0 while nothing is recording. */
  const char* name_;
} flame_span;

#if defined(FLAME_SPAN_DISABLE) || !defined(__linux__) || !defined(__GNUC__) || \
    __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ ||                                \
    !(defined(__arm__) ||                                                       \
      (defined(__LP64__) && (defined(__x86_64__) || defined(__aarch64__) || defined(__riscv))))

static inline flame_span flame_span_begin(const char* name) {
  flame_span span = {0, name};
  return span;
}
static inline void flame_span_end(flame_span span) {
  (void)span;
}
#define FLAME_SPAN(name) (void)sizeof(name)

#else

/* Nothing below is for programs to use. docs/protocol.md describes it. */

#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>

#ifndef FLAME_SPAN_FILE_ /* flameagent's heap library shares its own memory by the same means. */
#define FLAME_SPAN_FILE_ "flame_span.1" /* The number rises if the layout changes. */
#define FLAME_SPAN_MAILBOX_ "flame_span.1.a"
#define FLAME_SPAN_FILE_BYTES_ sizeof(struct flame_span_memory_)
#endif
#define FLAME_SPAN_INLINE_ static __inline__ __attribute__((always_inline))

enum {
  FLAME_SPAN_NAME_BYTES_ = 40,
  FLAME_SPAN_SLOTS_ = 4096,
  FLAME_SPAN_WRITING_ = 1,
  FLAME_SPAN_MAILBOXES_ = 8,
  FLAME_SPAN_MARKER_ALIGNMENT_ = 1 << 20,
  FLAME_SPAN_MARKER_STEP_ = 1 << 16 /* The largest page. */
};

struct flame_span_slot_ {
  uint32_t stamp; /* Twice its position in the ring's stream plus 2, or FLAME_SPAN_WRITING_. */
  uint32_t tid;
  uint64_t start, end;
  char name[FLAME_SPAN_NAME_BYTES_];
};

/* It is overwritten without regard to its readers, so there can be any number of them. */
struct flame_span_ring_ {
  uint32_t head;
  uint32_t padding[15];
  struct flame_span_slot_ slots[FLAME_SPAN_SLOTS_];
};

struct flame_span_memory_ {
  uint64_t lease; /* Spans are wanted until this time. An agent writes nothing else. */
  uint32_t pid;
  uint32_t counts_ns; /* Times are CLOCK_MONOTONIC's, and not the CPU's counter. */
  uint32_t padding[12];
  struct flame_span_ring_ rings[2]; /* Brief spans, and the others, which a flood must not evict. */
};

/* In a page that the kernel wipes at a fork, so that a child makes its own memory. */
struct flame_span_process_ {
  struct flame_span_memory_* memory;
  uint64_t expired_lease;
  uint64_t unasked_lease; /* The first lease, if no agent was there to want it. */
  uint64_t brief_ticks;
  int has_failed;
};

struct flame_span_module_ {
  struct flame_span_process_* process;
  long descriptor; /* Plus 1. */
};

struct flame_span_time_ {
  long seconds, nanoseconds;
};

#ifdef __cplusplus
extern "C" {
#endif
/* All the files of a program, or of a shared library, have the same one. */
extern struct flame_span_module_ flame_span_module_1_;
__attribute__((weak, visibility("hidden"))) struct flame_span_module_ flame_span_module_1_ = {0, 0};

/* Under other names, since the C library declares them only with some feature macros. */
long flame_span_syscall_(long, ...) __asm__("syscall");
int flame_span_clock_gettime_(int, struct flame_span_time_*) __asm__("clock_gettime");
#if defined(__GLIBC__) && __GLIBC__ == 2 && __GLIBC_MINOR__ < 34
#define FLAME_SPAN_MAY_LACK_THREADS_
__attribute__((weak))
#endif
int flame_span_thread_clock_(pthread_t, int*) __asm__("pthread_getcpuclockid");
#ifdef __cplusplus
}
#endif

/* Plain loads and stores, as old Arm cores have no atomic ones of 64 bits. A torn one is brief. */
#define FLAME_SPAN_SHARED_(number) (*(volatile uint64_t*)&(number))

FLAME_SPAN_INLINE_ uint64_t flame_span_ns_(void) {
  struct flame_span_time_ now = {0, 0};
  flame_span_clock_gettime_(1 /* CLOCK_MONOTONIC */, &now);
  return (uint64_t)(unsigned long)now.seconds * 1000000000 + (unsigned long)now.nanoseconds;
}

/* The counter under the kernel's clock. A 32-bit Arm core may have none. */
FLAME_SPAN_INLINE_ uint64_t flame_span_ticks_(void) {
  uint64_t ticks;
#if defined(__x86_64__)
  uint64_t high;
  __asm__ __volatile__("rdtsc" : "=a"(ticks), "=d"(high) : : "memory");
  ticks |= high << 32;
#elif defined(__aarch64__)
  __asm__ __volatile__("isb\n\tmrs %0, cntvct_el0" : "=r"(ticks) : : "memory");
#elif defined(__riscv)
  __asm__ __volatile__("rdtime %0" : "=r"(ticks) : : "memory");
#else
  ticks = flame_span_ns_();
#endif
  return ticks;
}

/* The C library has it at hand, and the id of a thread's clock holds it. */
FLAME_SPAN_INLINE_ uint32_t flame_span_ask_tid_(void) {
  int clock_id = -1;
#ifdef FLAME_SPAN_MAY_LACK_THREADS_
  if (!flame_span_thread_clock_) return (uint32_t)flame_span_syscall_(SYS_gettid);
#endif
  flame_span_thread_clock_(pthread_self(), &clock_id);
  return ~(uint32_t)clock_id >> 3;
}

FLAME_SPAN_INLINE_ uint32_t flame_span_tid_(const struct flame_span_memory_* memory) {
#if defined(__PIC__) && !defined(__PIE__) /* A library's first use of __thread may call malloc. */
  (void)memory;
  return flame_span_ask_tid_();
#else
  static __thread struct { volatile uint32_t pid, tid; } known;
  if (__builtin_expect(known.pid != memory->pid, 0)) {
    known.tid = flame_span_ask_tid_();
    known.pid = memory->pid;
  }
  return known.tid;
#endif
}

FLAME_SPAN_INLINE_ void flame_span_word_(struct flame_span_slot_* slot, const char* name,
                                         unsigned long length, unsigned at) {
#define FLAME_SPAN_BYTE_(n) ((uint64_t)(at + n < length ? name[at + n] & 0xff : 0) << 8 * n)
  const uint64_t word = FLAME_SPAN_BYTE_(0) | FLAME_SPAN_BYTE_(1) | FLAME_SPAN_BYTE_(2) |
                        FLAME_SPAN_BYTE_(3) | FLAME_SPAN_BYTE_(4) | FLAME_SPAN_BYTE_(5) |
                        FLAME_SPAN_BYTE_(6) | FLAME_SPAN_BYTE_(7);
  if (at <= length) __builtin_memcpy(__builtin_assume_aligned(slot->name + at, 8), &word, 8);
}

/* A literal becomes a few constant words, where some compilers would copy it byte by byte. */
FLAME_SPAN_INLINE_ void flame_span_name_(struct flame_span_slot_* slot, const char* name) {
  const unsigned long length = __builtin_strlen(name);
  if (__builtin_constant_p(length)) {
    flame_span_word_(slot, name, length, 0);
    flame_span_word_(slot, name, length, 8);
    flame_span_word_(slot, name, length, 16);
    flame_span_word_(slot, name, length, 24);
    flame_span_word_(slot, name, length, 32);
  } else {
    __builtin_memcpy(slot->name, name, length < sizeof slot->name ? length + 1 : sizeof slot->name);
  }
}

/* With no descriptor it is private memory. `advice` says what a fork does. Null on failure. */
static __inline__ void* flame_span_map_(unsigned long bytes, long protection, long descriptor,
                                        long offset, long advice) {
  const long flags = descriptor < 0 ? 0x22 /* MAP_PRIVATE | MAP_ANONYMOUS */ : 1 /* MAP_SHARED */;
#ifdef __arm__
  const long at =
      flame_span_syscall_(SYS_mmap2, 0L, bytes, protection, flags, descriptor, offset / 4096);
#else
  const long at = flame_span_syscall_(SYS_mmap, 0L, bytes, protection, flags, descriptor, offset);
#endif
  if (at == -1) return 0;
  if (flame_span_syscall_(SYS_madvise, at, bytes, advice) == 0) return (void*)at;
  flame_span_syscall_(SYS_munmap, at, bytes);
  return 0;
}

/* Returns a file whose size nobody can change, or -1. A stray write to it fails at its end. */
static __inline__ long flame_span_make_file_(void) {
  const long bytes = FLAME_SPAN_FILE_BYTES_;
  uint64_t limit[2] = {0, 0};
  long file;
  /* Beyond RLIMIT_FSIZE, the kernel would send a signal. */
  flame_span_syscall_(SYS_prlimit64, 0L, 1L, 0L, limit);
  if (limit[0] < (uint64_t)bytes) return -1;
  /* MFD_CLOEXEC | MFD_ALLOW_SEALING, and MFD_NOEXEC_SEAL if the kernel knows it. */
  file = flame_span_syscall_(SYS_memfd_create, FLAME_SPAN_FILE_, 11L);
  if (file < 0) file = flame_span_syscall_(SYS_memfd_create, FLAME_SPAN_FILE_, 3L);
  if (file < 0) return -1;
  if (flame_span_syscall_(SYS_ftruncate, file, bytes) == 0 &&
      flame_span_syscall_(SYS_fcntl, file, 1033L /* F_ADD_SEALS */, 7L) == 0 &&
      flame_span_syscall_(SYS_lseek, file, bytes, 0L) == bytes) {
    return file;
  }
  flame_span_syscall_(SYS_close, file);
  return -1;
}

/* The program may have closed it, and have another file under its number. */
static __inline__ void flame_span_replace_file_(long file) {
  const long old =
      __atomic_exchange_n(&flame_span_module_1_.descriptor, file + 1, __ATOMIC_RELAXED) - 1;
  if (old >= 0 && old != file && flame_span_syscall_(SYS_fcntl, old, 1034L /* F_GET_SEALS */) > 0 &&
      flame_span_syscall_(SYS_lseek, old, 0L, 1L) == (long)FLAME_SPAN_FILE_BYTES_) {
    flame_span_syscall_(SYS_close, old);
  }
}

/* An agent is told of every executable mapping. This one is past the file's end, so it holds
 * nothing that could run, and its offset gives the descriptor. */
static __inline__ void flame_span_mark_(long file) {
  const unsigned long first = (FLAME_SPAN_FILE_BYTES_ | (FLAME_SPAN_MARKER_ALIGNMENT_ - 1)) + 1;
  flame_span_map_(1, 4 /* PROT_EXEC */, file,
                  (long)(first + (unsigned long)file * FLAME_SPAN_MARKER_STEP_),
                  10 /* MADV_DONTFORK */);
}

/* Leaves the file with each recording of root or of this user, so that its spans outlive even a
 * process that ends at once. Returns whether there was one. */
static __inline__ int flame_span_post_(long file) {
  struct {
    unsigned short family;
    char is_path, name[sizeof FLAME_SPAN_MAILBOX_];
  } address = {1 /* AF_UNIX */, 0, FLAME_SPAN_MAILBOX_};
  struct {
    unsigned long bytes;
    int level, type, file;
  } rights = {sizeof(long) + 3 * sizeof(int), 1 /* SOL_SOCKET */, 1 /* SCM_RIGHTS */, (int)file};
  const unsigned long text[2] = {(unsigned long)&address, 1};
  /* The kernel's struct msghdr. */
  const unsigned long message[7] = {
      0, 0, (unsigned long)text, 1, (unsigned long)&rights, sizeof rights, 0};
#ifdef __arm__
  const uint32_t user = (uint32_t)flame_span_syscall_(SYS_geteuid32);
#else
  const uint32_t user = (uint32_t)flame_span_syscall_(SYS_geteuid);
#endif
  int is_posted = 0, box;
  long link = -1;
  for (box = 0; box < FLAME_SPAN_MAILBOXES_; ++box) {
    uint32_t peer[3], peer_bytes = sizeof peer; /* pid, uid and gid */
    /* SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC */
    if (link < 0 && (link = flame_span_syscall_(SYS_socket, 1L, 0x80801L, 0L)) < 0) break;
    address.name[sizeof address.name - 2] = (char)('a' + box);
    if (flame_span_syscall_(SYS_connect, link, &address, 2 + sizeof address.name) != 0) continue;
    if (flame_span_syscall_(SYS_getsockopt, link, 1L, 17L /* SO_PEERCRED */, peer, &peer_bytes) ==
            0 &&
        (peer[1] == 0 || peer[1] == user)) {
      is_posted |= flame_span_syscall_(SYS_sendmsg, link, message, 0x4000L /* MSG_NOSIGNAL */) > 0;
    }
    flame_span_syscall_(SYS_close, link);
    link = -1;
  }
  if (link >= 0) flame_span_syscall_(SYS_close, link);
  return is_posted;
}

/* Threads that race here each make their own, and all but one give it up, so that none waits. */
static __inline__ void flame_span_make_memory_(struct flame_span_process_* process) {
  const uint64_t first_ns = flame_span_ns_(), first_ticks = flame_span_ticks_();
  const long file = flame_span_make_file_(), dont_fork = 10;
  struct flame_span_memory_ *memory = 0, *none = 0;
  uint64_t lease, ticks_per_ms = 1000000;
  if (file >= 0) {
    memory = (struct flame_span_memory_*)flame_span_map_(sizeof *memory, 3, file, 0, dont_fork);
  }
  if (!memory) {
    if (file >= 0) flame_span_syscall_(SYS_close, file);
    __atomic_store_n(&process->has_failed, 1, __ATOMIC_RELAXED);
    return;
  }
  memory->pid = (uint32_t)flame_span_syscall_(SYS_getpid);
  lease = flame_span_ticks_();
#ifdef __arm__
  memory->counts_ns = 1;
  (void)(first_ns + first_ticks);
#else
  ticks_per_ms = (lease + 1 - first_ticks) * 1000000 / (flame_span_ns_() + 1000 - first_ns);
#endif
  /* It records at once, since an agent needs a moment to notice. */
  memory->lease = lease += 2000 * ticks_per_ms;
  FLAME_SPAN_SHARED_(process->brief_ticks) = ticks_per_ms / 16;
  if (!__atomic_compare_exchange_n(&process->memory, &none, memory, 0, __ATOMIC_RELEASE,
                                   __ATOMIC_RELAXED)) {
    flame_span_syscall_(SYS_munmap, memory, sizeof *memory);
    flame_span_syscall_(SYS_close, file);
    return;
  }
  flame_span_replace_file_(file);
  flame_span_mark_(file);
  if (!flame_span_post_(file)) FLAME_SPAN_SHARED_(process->unasked_lease) = lease;
}

/* For the first span of a process. Returns its start. */
static __attribute__((noinline, cold, unused)) uint64_t flame_span_set_up_(void) {
  static struct flame_span_process_ failed = {0, 0, 0, 0, 1};
  const int saved_errno = errno;
  struct flame_span_process_* process =
      __atomic_load_n(&flame_span_module_1_.process, __ATOMIC_ACQUIRE);
  if (!process) {
    void* page = flame_span_map_(sizeof failed, 3, -1, 0, 18 /* MADV_WIPEONFORK */);
    struct flame_span_process_* own = page ? (struct flame_span_process_*)page : &failed;
    if (__atomic_compare_exchange_n(&flame_span_module_1_.process, &process, own, 0,
                                    __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
      process = own;
    } else if (page) {
      flame_span_syscall_(SYS_munmap, page, sizeof failed);
    }
  }
  if (process != &failed) flame_span_make_memory_(process);
  errno = saved_errno;
  return __atomic_load_n(&process->memory, __ATOMIC_RELAXED) ? flame_span_ticks_() : 0;
}

/* A library that is loaded again and again must not use up the descriptors. */
static __attribute__((destructor)) void flame_span_unload_(void) {
  flame_span_replace_file_(-1);
}

/* Relaxed loads suffice for these two pointers, since every other load depends on them. */
FLAME_SPAN_INLINE_ uint64_t flame_span_start_(void) {
  struct flame_span_process_* process =
      __atomic_load_n(&flame_span_module_1_.process, __ATOMIC_RELAXED);
  struct flame_span_memory_* memory;
  uint64_t lease, now;
  if (__builtin_expect(!process, 0)) return flame_span_set_up_();
  memory = __atomic_load_n(&process->memory, __ATOMIC_RELAXED);
  if (__builtin_expect(!memory, 0)) {
    return __atomic_load_n(&process->has_failed, __ATOMIC_RELAXED) ? 0 : flame_span_set_up_();
  }
  lease = FLAME_SPAN_SHARED_(memory->lease);
  if (__builtin_expect(lease == FLAME_SPAN_SHARED_(process->expired_lease), 1)) return 0;
  now = flame_span_ticks_();
  if (now <= lease) return now;
  FLAME_SPAN_SHARED_(process->expired_lease) = lease;
  return 0;
}

FLAME_SPAN_INLINE_ flame_span flame_span_begin(const char* name) {
  flame_span span;
  span.start_ = flame_span_start_();
  span.name_ = name;
  return span;
}

FLAME_SPAN_INLINE_ void flame_span_end(flame_span span) {
  struct flame_span_process_* process;
  struct flame_span_memory_* memory;
  struct flame_span_ring_* ring;
  struct flame_span_slot_* slot;
  uint64_t end;
  uint32_t position;
  if (__builtin_expect(!span.start_, 1)) return;
  end = flame_span_ticks_();
  process = __atomic_load_n(&flame_span_module_1_.process, __ATOMIC_RELAXED);
  memory = process ? __atomic_load_n(&process->memory, __ATOMIC_RELAXED) : 0;
  if (!memory) return; /* It began before a fork. */
  ring = &memory->rings[end - span.start_ > FLAME_SPAN_SHARED_(process->brief_ticks)];
  __asm__("" : "+r"(ring)); /* Or GCC would work these two out again at each use. */
  position = __atomic_fetch_add(&ring->head, 1, __ATOMIC_RELAXED);
  if (__builtin_expect(position == 255, 0)) {
    FLAME_SPAN_SHARED_(process->expired_lease) = FLAME_SPAN_SHARED_(process->unasked_lease);
  }
  slot = &ring->slots[position % FLAME_SPAN_SLOTS_];
  __asm__("" : "+r"(slot));
  /* A thread that has been held up for a whole turn of the ring may still be writing here. */
  if (__atomic_exchange_n(&slot->stamp, FLAME_SPAN_WRITING_, __ATOMIC_ACQUIRE) ==
      FLAME_SPAN_WRITING_) {
    return;
  }
#ifndef __SANITIZE_THREAD__ /* It refuses fences, and sees no reader. */
  __atomic_thread_fence(__ATOMIC_RELEASE);
#endif
  slot->start = span.start_;
  slot->end = end;
  flame_span_name_(slot, span.name_);
  slot->tid = flame_span_tid_(memory);
  __atomic_store_n(&slot->stamp, 2 * position + 2, __ATOMIC_RELEASE);
}

FLAME_SPAN_INLINE_ void flame_span_leave_(const flame_span* span) {
  flame_span_end(*span);
}

#define FLAME_SPAN_NUMBERED_(name, number)                                                      \
  const flame_span flame_span_##number##_ __attribute__((cleanup(flame_span_leave_), unused)) = \
      flame_span_begin(name)
#define FLAME_SPAN_EXPANDED_(name, number) FLAME_SPAN_NUMBERED_(name, number)
#define FLAME_SPAN(name) FLAME_SPAN_EXPANDED_(name, __COUNTER__)

#endif
#endif
