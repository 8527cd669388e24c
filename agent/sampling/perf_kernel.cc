#include "agent/sampling/perf_kernel.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cerrno>

#include "agent/sampling/ring.h"
#include "agent/support/system.h"

namespace flame {
namespace {

// A millisecond of a 1 GHz core. The trial outlasts three periods on a core 30 times slower.
constexpr uint64_t kTrialPeriod = 1'000'000;
constexpr uint64_t kTrialCpuNs = 100 * kNsPerMs;
constexpr int kTrialSamples = 3;

bool busy_loop_is_sampled(const perf_event_attr& event, uint32_t cpu) {
  perf_event_attr attr{};
  attr.size = sizeof attr;
  attr.type = event.type;
  attr.config = event.config;
  attr.exclude_kernel = event.exclude_kernel;
  attr.sample_period = kTrialPeriod;
  attr.sample_type = kCommonSampleFields;
  attr.sample_id_all = 1;
  const UniqueFd fd = open_perf_event(attr, kThisThread, cpu);
  const auto memory = RingMemory::map(fd.get(), page_bytes());
  if (!memory) return false;

  Ring ring = memory->reader();
  int samples = 0;
  const uint64_t end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + kTrialCpuNs;
  while (samples < kTrialSamples && now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns) {
    for (int i = 0; i < 100'000; ++i) asm volatile("");
    merge_rings({&ring, 1}, UINT64_MAX,
                [&](const RingRecord& record) { samples += record.type == PERF_RECORD_SAMPLE; });
  }
  return samples >= kTrialSamples;
}

}  // namespace

UniqueFd open_perf_event(const perf_event_attr& attr, pid_t tid, uint32_t cpu) {
  perf_event_attr writable = attr;  // The kernel writes its own size back on E2BIG.
  return UniqueFd(static_cast<int>(
      ::syscall(SYS_perf_event_open, &writable, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
}

int PerfKernel::try_open(const perf_event_attr& attr, pid_t tid, uint32_t cpu) {
  perf_event_attr disabled = attr;
  disabled.disabled = 1;
  return open_perf_event(disabled, tid, cpu) ? 0 : errno;
}

bool PerfKernel::is_silent(const perf_event_attr& attr, uint32_t cpu) {
  cpu_set_t before;
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(cpu, &only);
  if (::sched_getaffinity(0, sizeof before, &before) != 0 ||
      ::sched_setaffinity(0, sizeof only, &only) != 0) {
    return false;
  }
  const bool sampled = busy_loop_is_sampled(attr, cpu);
  ::sched_setaffinity(0, sizeof before, &before);
  return !sampled;
}

std::optional<int64_t> PerfKernel::setting(const std::string& name) {
  return parse_number<int64_t>(read_first_line("/proc/sys/kernel/" + name));
}

bool PerfKernel::has_seccomp_filter() {
  return ::prctl(PR_GET_SECCOMP) > 0;
}

}  // namespace flame
