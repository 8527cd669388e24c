#include "agent/perf/refusals.h"

#include <sys/resource.h>

#include <cerrno>
#include <cstring>

namespace flame::agent::perf {
namespace {

std::string describe_setting(const std::string& name, PerfKernel& kernel) {
  const auto value = kernel.setting(name);
  return "kernel." + name + " is " + (value ? std::to_string(*value) : "unreadable");
}

std::string explain_denial(int code, pid_t tid, PerfKernel& kernel) {
  const int needed = tid == kEveryThread ? 0 : 2;
  const bool too_paranoid = kernel.setting("perf_event_paranoid").value_or(needed) > needed;
  // The kernel's own checks give EACCES; container runtimes' filters give EPERM.
  if (code == EPERM && kernel.has_seccomp_filter()) {
    return "a seccomp filter blocks perf_event_open; run flameagent outside the container or "
           "sandbox, or allow the call (Docker: --cap-add SYS_ADMIN)";
  }
  if (tid > 0) {
    return "not permitted to measure thread " + std::to_string(tid) +
           ", which is another user's or is protected; run flameagent as root";
  }
  if (too_paranoid && tid == kEveryThread) {
    return "measuring the whole system is not permitted: " + paranoid_advice(0, kernel) +
           "; or choose a target with -p, --name or a command";
  }
  if (too_paranoid) return "perf events are not permitted: " + paranoid_advice(needed, kernel);
  return "perf events are not permitted although " +
         describe_setting("perf_event_paranoid", kernel) +
         "; check the SELinux or AppArmor policy and the kernel's lockdown mode";
}

std::string explain_missing_call(PerfKernel& kernel) {
  if (kernel.setting("perf_event_paranoid")) {
    return "the kernel has perf events, but perf_event_open does not reach it; run flameagent "
           "outside the seccomp sandbox or user-mode emulator";
  }
  return "this kernel has no perf_event_open; build it with CONFIG_PERF_EVENTS=y";
}

std::string explain_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return "out of file descriptors: each thread needs some for each CPU, and the limit is " +
         std::to_string(limit.rlim_cur) + "; raise it with `ulimit -n`, or use -a";
}

}  // namespace

std::string paranoid_advice(int needed, PerfKernel& kernel) {
  return describe_setting("perf_event_paranoid", kernel) +
         "; run flameagent as root, or run `sysctl -w kernel.perf_event_paranoid=" +
         std::to_string(needed) + "`";
}

std::string explain_refusal(int code, pid_t tid, PerfKernel& kernel) {
  switch (code) {
    case EACCES:
    case EPERM:
      return explain_denial(code, tid, kernel);
    case ENOSYS:
      return explain_missing_call(kernel);
    case EMFILE:
      return explain_descriptor_limit();
    case ENFILE:
      return "the board is out of open files; raise fs.file-max, or use -a";
    case ENOMEM:
      return "the kernel has no memory for more events; free some, or use -a";
    case ENODEV:
      return "a CPU went offline as its events were opened; try again";
    case kCounterInUse:
      return "another recording or program is using the counter, and this board cannot share it; "
             "wait for that to end, or use -e cpu-clock";
    case kCounterNamedTwice:
      return "two of the events need the same counter, and T-Head's PMU driver cannot share it; "
             "name only one of them";
    case kUnsafeEvent:
      return "T-Head's PMU driver mishandles the event, so it is never opened; "
             "`flamehost list BOARD` shows the events that are safe";
    default:
      return std::string("the kernel refused the event: ") + std::strerror(code) +
             "; flameagent needs Linux 4.15 or later";
  }
}

std::string explain_ring_refusal(int code, size_t ring_bytes, PerfKernel& kernel) {
  const std::string what = "a ring buffer of " + std::to_string(ring_bytes / 1024) + " KiB a CPU";
  if (code != EPERM) {
    return "cannot allocate " + what + ": " + std::strerror(code) + "; free some memory";
  }
  return "the locked-memory limit does not allow " + what + ": " +
         describe_setting("perf_event_mlock_kb", kernel) +
         "; run flameagent as root, raise `ulimit -l`, or run `sysctl -w "
         "kernel.perf_event_mlock_kb=" +
         std::to_string(ring_bytes / 1024 + 64) + "`";
}

}  // namespace flame::agent::perf
