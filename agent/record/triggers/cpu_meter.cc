#include "agent/record/triggers/cpu_meter.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <utility>

#include "agent/os/system.h"
#include "agent/target/cpu_times.h"

namespace flame::agent::triggers {
namespace {

// One longer sample would be much of a window.
constexpr uint64_t kLongestUsefulSampleNs = 25 * base::kNsPerMs;
constexpr uint32_t kIdleStepsBeforeForgetting = 40;

std::optional<uint64_t> process_clock_ns(uint32_t pid) {
  clockid_t clock{};
  timespec time{};
  if (::clock_getcpuclockid(static_cast<pid_t>(pid), &clock) != 0) return std::nullopt;
  return ::clock_gettime(clock, &time) == 0 ? std::optional(os::to_ns(time)) : std::nullopt;
}

}  // namespace

CpuMeter::CpuMeter(bool is_whole_system, std::vector<uint32_t> cpus, uint64_t sample_ns)
    : is_whole_system_(is_whole_system),
      cpus_(std::move(cpus)),
      sample_ns_(sample_ns <= kLongestUsefulSampleNs ? sample_ns : 0) {}

// Idle time is measured, where busy time is only sampled at each tick.
int64_t CpuMeter::read_system() {
  processes_.clear();
  const target::CpuTimes times = target::system_times(cpus_);
  if (std::exchange(online_cpus_, times.cpus) != times.cpus) readings_.clear();
  return static_cast<int64_t>(os::now_ns() * times.cpus - times.absent_ns -
                              os::now_ns(CLOCK_PROCESS_CPUTIME_ID));
}

// Samples stand in for the clock of a process that has gone, or that was not being watched.
int64_t CpuMeter::read_processes() {
  const Reading last = readings_.empty() ? Reading{} : readings_.back();
  uint64_t sum_ns = 0;
  processes_.erase(::getpid());
  processes_.erase(0);
  for (auto entry = processes_.begin(); entry != processes_.end();) {
    Process& process = entry->second;
    const std::optional<uint64_t> clock_ns = process_clock_ns(entry->first);
    const bool is_counted = clock_ns && process.clock_ns && *clock_ns >= *process.clock_ns;
    const uint64_t used_ns =
        is_counted ? *clock_ns - *process.clock_ns : process.samples * sample_ns_;
    if (last.time_ns >= process.counts_from_ns) sum_ns += used_ns;
    process.clock_ns = clock_ns;
    process.samples = 0;
    process.idle_steps = used_ns == 0 ? process.idle_steps + 1 : 0;
    // Its next sample brings it back, so a thousand sleeping processes cost nothing.
    const bool sleeps = sample_ns_ != 0 && process.idle_steps > kIdleStepsBeforeForgetting;
    entry = !clock_ns || sleeps ? processes_.erase(entry) : std::next(entry);
  }
  return last.used_ns + static_cast<int64_t>(sum_ns);
}

std::optional<double> CpuMeter::read() {
  const int64_t used_ns = is_whole_system_ ? read_system() : read_processes();
  const uint64_t time_ns = os::now_ns();
  readings_.push_back({time_ns, used_ns});
  while (readings_.size() > 1 && time_ns - readings_[1].time_ns >= kLeastWindowNs) {
    readings_.pop_front();
  }
  const Reading& first = readings_.front();
  if (time_ns - first.time_ns < kLeastWindowNs) return std::nullopt;
  return 100 * static_cast<double>(std::max<int64_t>(used_ns - first.used_ns, 0)) /
         static_cast<double>(time_ns - first.time_ns);
}

}  // namespace flame::agent::triggers
