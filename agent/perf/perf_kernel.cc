#include "agent/perf/perf_kernel.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cerrno>
#include <future>

#include "agent/os/descriptors.h"
#include "agent/os/priority.h"
#include "agent/os/system.h"
#include "agent/perf/events/tracefs.h"
#include "agent/perf/ring.h"
#include "common/base/error.h"

namespace flame::agent::perf {
namespace {

// A millisecond of a 1 GHz core. The trial outlasts three periods on a core 30 times slower.
constexpr uint64_t kTrialPeriod = 1'000'000;
constexpr uint64_t kTrialCpuNs = 100 * base::kNsPerMs;
constexpr int kTrialSamples = 3;
constexpr uint64_t kRateTrialCpuNs = 10 * base::kNsPerMs;

// Only for an event that CounterReservation has admitted.
base::UniqueFd open_admitted(const perf_event_attr& attr, pid_t tid, uint32_t cpu) {
  perf_event_attr writable = attr;  // The kernel writes its own size back on E2BIG.
  base::UniqueFd event(static_cast<int>(
      ::syscall(SYS_perf_event_open, &writable, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
  if (!event || os::may_hold(event)) return event;
  event.reset();
  errno = EMFILE;
  return event;
}

// A few faults and switches, for the events that a busy loop does not cause.
void fault_and_sleep() {
  for (int i = 0; i < kTrialSamples; ++i) {
    void* page = ::mmap(nullptr, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) return;
    static_cast<void>(*static_cast<volatile char*>(page));
    ::munmap(page, 1);
    ::usleep(500);
  }
}

Trial run_busy_loop(const perf_event_attr& event, uint32_t cpu, uint64_t cpu_ns) {
  perf_event_attr attr{};
  attr.size = sizeof attr;
  attr.type = event.type;
  attr.config = event.config;
  attr.config1 = event.config1;
  attr.config2 = event.config2;
  attr.exclude_kernel = event.exclude_kernel;
  attr.sample_period = event.sample_period;
  attr.sample_type = kCommonSampleFields;
  attr.sample_id_all = 1;
  attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
  const base::UniqueFd fd = open_admitted(attr, kThisThread, cpu);
  if (!fd) return {.error = errno};
  const auto memory = RingMemory::map(fd.get(), os::page_bytes());
  if (!memory) return {.error = errno};

  Ring ring = memory->reader();
  Trial trial;
  if (attr.type == PERF_TYPE_SOFTWARE) fault_and_sleep();
  const uint64_t end_ns = os::now_ns(CLOCK_THREAD_CPUTIME_ID) + cpu_ns;
  do {
    for (int i = 0; i < 100'000; ++i) asm volatile("");
    merge_rings({&ring, 1}, UINT64_MAX, [&](const RingRecord& record) {
      trial.samples += record.type == PERF_RECORD_SAMPLE;
    });
  } while (trial.samples < kTrialSamples && os::now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns);
  struct {
    uint64_t count, running_ns;
  } values{};
  if (::read(fd.get(), &values, sizeof values) == sizeof values) {
    trial.count = values.count;
    trial.was_scheduled = values.running_ns != 0;
    trial.running_ns = values.running_ns;
  }
  return trial;
}

}  // namespace

base::UniqueFd open_perf_event(const perf_event_attr& attr, pid_t tid, uint32_t cpu) {
  if (const int code = CounterReservation::admit(attr, cpu)) {
    errno = code;
    return {};
  }
  base::UniqueFd event = open_admitted(attr, tid, cpu);
  if (event) CounterReservation::note_opened(attr, cpu);
  return event;
}

int PerfKernel::try_open(const perf_event_attr& attr, pid_t tid, uint32_t cpu) {
  if (const int code = CounterReservation::admit_trial(attr)) return code;
  perf_event_attr disabled = attr;
  disabled.disabled = 1;
  return open_admitted(disabled, tid, cpu) ? 0 : errno;
}

bool PerfKernel::is_silent(const perf_event_attr& attr, uint32_t cpu) {
  perf_event_attr periodic = attr;
  periodic.sample_period = kTrialPeriod;
  const std::optional<Trial> trial = run_trial(periodic, cpu, kTrialCpuNs);
  return trial && trial->samples < kTrialSamples;
}

// Runs on its own thread, because saving and restoring an affinity loses the offline CPUs, and
// commands would inherit that.
std::optional<Trial> PerfKernel::run_trial(const perf_event_attr& attr, uint32_t cpu,
                                           uint64_t cpu_ns) {
  if (const int code = CounterReservation::admit_trial(attr)) return Trial{.error = code};
  std::optional<Trial> trial;
  std::async(std::launch::async, [&] {
    if (os::pin_thread(kThisThread, cpu)) trial = run_busy_loop(attr, cpu, cpu_ns);
  }).get();
  return trial;
}

// The governor may not yet have raised the clock for so short a trial.
std::optional<uint64_t> PerfKernel::most_cycles_per_second(const perf_event_attr& attr,
                                                           uint32_t cpu) {
  const std::string directory = "/sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/cpufreq/";
  if (const auto khz = os::read_number(directory + "scaling_max_freq")) {
    return *khz * 1000;
  }
  perf_event_attr counting = attr;
  counting.sample_period = 0;
  const Trial trial = run_trial(counting, cpu, kRateTrialCpuNs).value_or(Trial{});
  if (trial.count == 0 || trial.running_ns == 0) return std::nullopt;
  return trial.count * base::kNsPerSecond / trial.running_ns;
}

uint64_t PerfKernel::timer_resolution_ns() {
  timespec resolution{};
  ::clock_getres(CLOCK_MONOTONIC, &resolution);
  return os::to_ns(resolution);
}

std::optional<int64_t> PerfKernel::setting(const std::string& name) {
  return os::read_number<int64_t>("/proc/sys/kernel/" + name);
}

std::vector<std::string> PerfKernel::tracepoint_formats(const std::vector<std::string>& names) {
  const events::Tracefs tracefs{events::EventDirs{}};
  std::vector<std::string> formats;
  for (const std::string& name : names) {
    formats.push_back(os::read_small_file(tracefs.directory() + "/events/" + name + "/format"));
    if (!formats.back().empty()) continue;
    throw base::Error("the tracepoint " + name + " cannot be read; run flameagent as root");
  }
  return formats;
}

bool PerfKernel::has_seccomp_filter() {
  return ::prctl(PR_GET_SECCOMP) > 0;
}

}  // namespace flame::agent::perf
