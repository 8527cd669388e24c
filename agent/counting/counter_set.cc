#include "agent/counting/counter_set.h"

#include <sys/ioctl.h>

#include <algorithm>

#include "agent/perf/refusals.h"
#include "agent/target/processes.h"
#include "common/base/error.h"

namespace flame::agent::counting {
namespace {

constexpr int kMaxAttempts = 4;

KernelReading read_counter(const base::UniqueFd& fd) {
  KernelReading reading;
  if (::read(fd.get(), &reading, sizeof reading) != sizeof reading) {
    throw base::errno_error("cannot read a counter");
  }
  return reading;
}

std::vector<pid_t> threads_of(const std::vector<pid_t>& pids) {
  std::vector<pid_t> threads;
  for (const pid_t pid : pids) {
    for (const pid_t tid : target::list_threads(pid)) threads.push_back(tid);
  }
  std::ranges::sort(threads);
  return threads;
}

}  // namespace

KernelReading without_time_elsewhere(KernelReading reading, const KernelReading& clock) {
  const uint64_t elsewhere_ns = clock.enabled_ns - clock.running_ns;
  reading.enabled_ns -= std::min(elsewhere_ns, reading.enabled_ns - reading.running_ns);
  return reading;
}

void CounterSet::open_at_exec(pid_t pid) {
  if (!open_on(pid, true)) throw base::Error("the command was killed before it could start");
}

// A thread created meanwhile has inherited all, some or none of its parent's counters, and nothing
// tells which. Its own counters could count it twice, so the only fix is to start again.
bool CounterSet::open_processes(const std::vector<pid_t>& pids) {
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    counters_.clear();
    clocks_.clear();
    const std::vector<pid_t> threads = threads_of(pids);
    for (const pid_t tid : threads) open_on(tid, false);
    if (std::ranges::includes(threads, threads_of(pids))) return true;
  }
  return false;
}

bool CounterSet::open_on(pid_t tid, bool at_exec) {
  for (uint32_t index = 0; index < plan_.counters.size(); ++index) {
    for (const uint32_t cpu : plan_.counters[index].cpus) {
      const Place place{tid, cpu};
      if (tid != perf::kEveryThread && cpu != kAnyCpu && !clocks_.contains(place)) {
        base::UniqueFd clock = open(plan_.clock, place, at_exec);
        if (!clock) return false;
        clocks_.emplace(place, std::move(clock));
      }
      base::UniqueFd fd = open(plan_.counters[index].attr, place, at_exec);
      if (!fd) return false;
      counters_.push_back({index, place, std::move(fd)});
    }
  }
  return true;
}

base::UniqueFd CounterSet::open(perf_event_attr attr, Place place, bool at_exec) const {
  attr.inherit = place.first != perf::kEveryThread;
  attr.enable_on_exec = at_exec;
  base::UniqueFd fd = perf::open_perf_event(attr, place.first, place.second);
  if (!fd && errno != ESRCH) throw base::Error(perf::explain_refusal(errno, place.first, kernel_));
  return fd;
}

void CounterSet::enable() const {
  for (const auto& [place, fd] : clocks_) ::ioctl(fd.get(), PERF_EVENT_IOC_ENABLE, 0);
  for (const OpenCounter& counter : counters_) ::ioctl(counter.fd.get(), PERF_EVENT_IOC_ENABLE, 0);
}

void CounterSet::disable() const {
  for (const OpenCounter& counter : counters_) ::ioctl(counter.fd.get(), PERF_EVENT_IOC_DISABLE, 0);
  for (const auto& [place, fd] : clocks_) ::ioctl(fd.get(), PERF_EVENT_IOC_DISABLE, 0);
}

void CounterSet::read(wire::CountingSnapshot& snapshot) const {
  for (const OpenCounter& counter : counters_) {
    KernelReading reading = read_counter(counter.fd);
    if (const auto clock = clocks_.find(counter.place); clock != clocks_.end()) {
      reading = without_time_elsewhere(reading, read_counter(clock->second));
    }
    wire::CounterReading& sent = *snapshot.add_readings();
    sent.set_counter(counter.index);
    if (counter.place.second != kAnyCpu) sent.set_cpu(counter.place.second);
    sent.set_value(reading.value);
    sent.set_enabled_ns(reading.enabled_ns);
    sent.set_running_ns(reading.running_ns);
  }
}

}  // namespace flame::agent::counting
