#include "host/profiling/import/flame/wait_place.h"

#include <algorithm>

#include "host/profiling/model/known_binaries.h"
#include "host/support/prefixes.h"

namespace flame::host::flame_file {
namespace {

// The C library's usual ways to wait, or to end another thread's wait.
constexpr std::string_view kSystemCalls[] = {"accept",       "accept4",      "clock_nanosleep",
                                             "epoll_pwait",  "epoll_wait",   "fdatasync",
                                             "flock",        "fsync",        "ioctl",
                                             "mq_receive",   "mq_send",      "mq_timedreceive",
                                             "mq_timedsend", "nanosleep",    "pause",
                                             "poll",         "ppoll",        "pread",
                                             "pread64",      "pselect",      "pwrite",
                                             "pwrite64",     "read",         "readv",
                                             "recv",         "recvfrom",     "recvmsg",
                                             "select",       "sem_post",     "sem_timedwait",
                                             "sem_wait",     "send",         "sendmsg",
                                             "sendto",       "sigtimedwait", "sigwait",
                                             "sleep",        "syscall",      "usleep",
                                             "wait4",        "waitpid",      "write",
                                             "writev"};

// By name too, for a program that is linked statically.
bool is_runtime(const model::Profile& profile, const model::Frame& frame) {
  const std::string_view name = profile.strings[frame.function];
  if (support::starts_with_any(
          name, {"__", "_IO_", "pthread_", "futex_wait", "lll_", "std::", "futex_wake"}))
    return true;
  if (std::ranges::count(kSystemCalls, name) > 0) return true;
  return frame.module != model::kNoModule &&
         model::is_toolchain_library(profile.modules[frame.module].path);
}

}  // namespace

size_t frames_of_place(const model::Profile& profile, const std::vector<model::FrameId>& path) {
  const auto at = [&](size_t index) -> const model::Frame& { return profile.frames[path[index]]; };
  const size_t outermost = !path.empty() && at(0).kind == model::FunctionKind::kTruncated ? 1 : 0;
  size_t count = path.size();
  for (; count > outermost + 1; --count) {
    const model::Frame& frame = at(count - 1);
    const bool is_mechanism =
        at(outermost).kernel ? support::starts_with_any(
                                   profile.strings[frame.function],
                                   {"schedule", "__schedule", "__switch_to", "preempt_schedule"})
                             : frame.kernel || is_runtime(profile, frame);
    if (!is_mechanism) return count;
  }
  // A thread that a library started for itself, such as an idle OpenMP worker, waits in that
  // library, and not in the C library's clone.
  if (path.empty() || at(0).kernel || !is_runtime(profile, at(0))) return count;
  for (size_t index = 1; index < path.size() && !at(index).kernel; ++index) {
    if (at(index).module != at(0).module) return index + 1;
  }
  return count;
}

}  // namespace flame::host::flame_file
