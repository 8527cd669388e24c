// Asks for a known number of bytes through every kind of allocation function.
//
//   allocations ROUNDS   each site asks for the bytes that it states, once a round; 0 is for ever
//   allocations child N  N rounds in a child process
//   allocations leak N   N rounds, of which every second frees nothing
//   allocations exec N   the same, after a leak, a request that throws and an exec
//   allocations storm N  N small requests, as fast as they will go

#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <initializer_list>
#include <new>

#include "workload.h"

namespace {

// Hides a value from the compiler, which would otherwise drop or rewrite the calls.
template <typename T>
T opaque(T value) {
  __asm__ volatile("" : "+r"(value) : : "memory");
  return value;
}

constexpr std::align_val_t kAligned{64};

bool is_leaking = false;

// Null in a round that leaks.
template <typename T>
T* done(T* block) {
  return opaque(block) != nullptr && is_leaking ? nullptr : opaque(block);
}

}  // namespace

#ifdef POOLED_NEW
// Never calls malloc, so only a probe on itself can see it.
FRAME void* operator new(size_t) {
  alignas(16) static char pool[1 << 16];
  return pool;
}
FRAME void operator delete(void*) noexcept {}
FRAME void operator delete(void*, size_t) noexcept {}
#endif

#define SITE(name, ...)          \
  extern "C" FRAME void name() { \
    __VA_ARGS__;                 \
    STAY();                      \
  }

// clang-format off
SITE(by_malloc, free(done(malloc(1000))))
SITE(by_calloc, free(done(calloc(20, 100))))
SITE(by_realloc, free(done(realloc(opaque(realloc(opaque<void*>(nullptr), 1000)), 2000))))
SITE(by_reallocarray, free(done(reallocarray(nullptr, 40, 100))))
SITE(by_posix_memalign, void* block; if (posix_memalign(&block, 16, 5000) == 0) free(done(block)))
SITE(by_aligned_alloc, free(done(aligned_alloc(16, 6000))))
SITE(by_memalign, free(done(memalign(256, 7000))))
SITE(by_valloc, free(done(valloc(8000))))
SITE(by_pvalloc, free(done(pvalloc(9000))))
SITE(by_new, operator delete(done(operator new(1100))))
SITE(by_array_new, for (int i = opaque(3); i > 0; --i) delete[] done(new char[400]))
SITE(by_nothrow_new, delete[] done(new (std::nothrow) char[1300]))
SITE(by_aligned_new, operator delete[](done(operator new[](140, kAligned)), kAligned))
SITE(in_thread, free(done(malloc(1500))))
SITE(in_child, free(done(malloc(1600))))
SITE(before_exec, opaque(malloc(1700)))
SITE(too_large, opaque(operator new(1 << 30)))
SITE(storm_small, free(opaque(malloc(16))))
SITE(storm_large, free(opaque(malloc(48))))
// clang-format on

extern "C" FRAME bool run_round(volatile int& in_main) {
  for (const auto site :
       {by_malloc, by_calloc, by_realloc, by_reallocarray, by_posix_memalign, by_aligned_alloc,
        by_memalign, by_valloc, by_pvalloc, by_new, by_array_new, by_nothrow_new, by_aligned_new}) {
    site();
  }
  pthread_t thread;
  const auto body = [](void*) -> void* { return in_thread(), nullptr; };
  if (pthread_create(&thread, nullptr, body, nullptr) != 0) return false;
  pthread_join(thread, nullptr);
  const pid_t child = fork();
  if (child == 0) {
    in_main = 0;  // The kernel's copy of a stack can stop at a page untouched since the fork.
    in_child();
    _exit(0);
  }
  return child > 0 && waitpid(child, nullptr, 0) == child;
}

int main(int argc, char** argv) {
  if (argc > 2 && strcmp(argv[1], "storm") == 0) {
    const double start_s = now_s();
    for (int left = atoi(argv[2]); left > 0; left -= 2) {
      storm_small();
      storm_large();
    }
    printf("%.0f ns a request\n", (now_s() - start_s) * 1e9 / atof(argv[2]));
    return 0;
  }
  const char* const mode = argc > 2 ? argv[1] : "";
  if (strcmp(mode, "child") == 0 && fork() != 0) return wait(nullptr) < 0;
  if (strcmp(mode, "exec") == 0) {
    before_exec();
    const rlimit room{900 << 20, 900 << 20};
    if (setrlimit(RLIMIT_AS, &room) != 0) return 1;
    try {
      too_large();
    } catch (const std::bad_alloc&) {
      execl(argv[0], argv[0], "leak", argv[2], nullptr);
    }
    return 1;
  }
  const int rounds = argc > 1 ? atoi(argv[argc - 1]) : 0;
  volatile int in_main = 0;
  for (int round = 0; rounds == 0 || round < rounds; ++round) {
    is_leaking = strcmp(mode, "leak") == 0 && round % 2 == 1;
    if (!run_round(in_main)) return 1;
    usleep(5000);
  }
  return 0;
}
