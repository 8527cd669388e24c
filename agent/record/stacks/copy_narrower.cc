#include "agent/record/stacks/copy_narrower.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "agent/record/stacks/process_layout.h"
#include "agent/target/processes.h"

namespace flame::agent::stacks {
namespace {

// Copying this much costs several times what an attempt does.
constexpr uint64_t kFirstPatienceBytes = 4 << 20;
constexpr uint64_t kLeastSavedBytes = 8 << 10;
constexpr uint64_t kSamplesThatRepay = 1000;
constexpr size_t kMostTripwires = 256;
constexpr uint64_t kAboveTopBytes = 256;
constexpr uint64_t kSleepersRunNs = 10'000;  // The kernel's shortest period.

bool is_runnable(pid_t tid) {
  const std::string file = "task/" + std::to_string(tid) + "/stat";
  return target::ProcStat(target::proc_path(tid, file)).state == 'R';
}

}  // namespace

bool CopyNarrower::suits(const perf::EventPlan& plan) {
  const perf::EventSource& source = plan.sources.front();
  const auto is_coarse = [](const output::Notice& notice) { return notice.code == "coarse-timer"; };
  return plan.sources.size() == 1 && source.is_cpu_wide && source.spec().is_clock() &&
         std::ranges::none_of(plan.notices, is_coarse);
}

CopyNarrower::CopyNarrower(const perf::EventSource& source, perf::EventSet& events, Context context)
    : source_(source),
      events_(events),
      context_(std::move(context)),
      patience_bytes_(kFirstPatienceBytes) {}

void CopyNarrower::on_whole_stack(size_t copied_bytes, size_t live_bytes) {
  samples_.fetch_add(1, std::memory_order_relaxed);
  copied_bytes_.fetch_add(copied_bytes, std::memory_order_relaxed);
  wasted_bytes_.fetch_add(copied_bytes - live_bytes, std::memory_order_relaxed);
}

void CopyNarrower::on_other_stack() {
  has_other_stacks_ = true;
  if (!is_narrow_) return;
  // Whoever else holds the lock now is widening.
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) widen();
}

void CopyNarrower::tick() {
  const uint64_t samples = samples_.exchange(0);
  const uint64_t copied_bytes = copied_bytes_.exchange(0);
  const uint64_t wasted_bytes = wasted_bytes_.exchange(0);
  const bool has_other_stacks = has_other_stacks_.exchange(false);
  if (!twins_.empty()) {
    narrow_samples_ += samples;
    has_given_up_ |= has_other_stacks;  // Nothing gives warning of a fiber.
    if (is_narrow_ && !has_other_stacks) return;
    disarm();
    if (std::exchange(narrow_samples_, 0) >= kSamplesThatRepay) {
      patience_bytes_ = kFirstPatienceBytes;
    }
    return;
  }
  if (has_given_up_ || samples == 0) return;
  const bool is_promising = !has_other_stacks && wasted_bytes >= samples * kLeastSavedBytes;
  wasted_so_far_ = is_promising ? wasted_so_far_ + wasted_bytes : 0;
  if (wasted_so_far_ < patience_bytes_) return;
  wasted_so_far_ = 0;
  patience_bytes_ *= 2;
  if (!try_narrowing(copied_bytes / samples)) disarm();
}

std::vector<CopyNarrower::Thread> CopyNarrower::list_threads() const {
  std::vector<Thread> threads;
  for (const pid_t pid : context_.target_pids()) {
    for (const pid_t tid : target::list_threads(pid)) threads.push_back({pid, tid});
  }
  return threads;
}

bool CopyNarrower::try_narrowing(uint64_t usual_copy_bytes) {
  const uint64_t full_bytes = source_.attr.sample_stack_user;
  const auto stack_bytes = [&](const Thread& thread) {
    return touched_stack_bytes(thread.pid, thread.tid, full_bytes).value_or(full_bytes);
  };
  std::vector<Thread> threads = list_threads();
  if (threads.size() * source_.cpus.size() > kMostTripwires) return false;
  uint64_t bytes = 0;
  for (Thread& thread : threads) {
    if (is_real_time(thread.tid)) return false;  // No helper can hold it up.
    thread.stack_bytes = stack_bytes(thread);
    if (wakers_.contains(thread.tid) || is_runnable(thread.tid)) {
      bytes = std::max(bytes, thread.stack_bytes);
    }
  }
  if (bytes == 0 || bytes + kLeastSavedBytes > usual_copy_bytes || !start_helpers()) return false;

  // Each stack is measured again, since it may have grown before its tripwire was laid.
  for (const Thread& thread : threads) {
    const bool is_sleeper = thread.stack_bytes > bytes;
    if (!lay_tripwire(thread.tid, is_sleeper)) return false;
    if (!is_sleeper && stack_bytes(thread) > bytes) return false;
  }
  if (!std::ranges::equal(threads, list_threads(), {}, &Thread::tid, &Thread::tid)) return false;
  std::vector<perf::EventSet::Twins> twins =
      events_.open_twins(source_, (bytes + kAboveTopBytes + 7) / 8 * 8);
  context_.on_new_events();

  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || has_tripped_) return false;
  twins_ = std::move(twins);
  for (const perf::EventSet::Twins& pair : twins_) {
    ::ioctl(pair.full, PERF_EVENT_IOC_DISABLE, 0);
    ::ioctl(pair.narrow, PERF_EVENT_IOC_ENABLE, 0);
  }
  is_narrow_ = true;
  return !twins_.empty();
}

bool CopyNarrower::start_helpers() {
  if (!kernel_signals_at_once()) return false;
  try {
    while (helpers_.size() < source_.cpus.size()) {
      helpers_.emplace_back(source_.cpus[helpers_.size()], [this] {
        const std::lock_guard lock(mutex_);
        widen();
      });
    }
  } catch (const std::system_error&) {
    return false;
  }
  return std::ranges::all_of(helpers_, [](CpuHelper& helper) {
    helper.post();
    return helper.is_real_time();
  });
}

// An event without a ring still sends its signal.
bool CopyNarrower::lay_tripwire(pid_t tid, bool is_sleeper) {
  perf_event_attr attr{.type = PERF_TYPE_SOFTWARE, .size = sizeof attr};
  attr.config = is_sleeper ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_PAGE_FAULTS;
  attr.sample_period = is_sleeper ? kSleepersRunNs : 1;
  attr.inherit = !is_sleeper;
  attr.disabled = 1;
  auto cpu = source_.cpus.begin();
  for (const CpuHelper& helper : helpers_) {
    base::UniqueFd event = perf::open_perf_event(attr, tid, *cpu++);
    if (!event) return false;
    helper.set_signal(event.get(), true);
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || has_tripped_) return false;
    tripwires_.push_back({std::move(event), is_sleeper ? tid : 0});
    ::ioctl(tripwires_.back().event.get(), PERF_EVENT_IOC_ENABLE, 0);
  }
  return true;
}

// A paused clock keeps what is left of its period, so no sample is lost or taken twice.
void CopyNarrower::widen() {
  if (tripwires_.empty() || std::exchange(has_tripped_, true)) return;
  if (is_narrow_.exchange(false)) {
    for (const perf::EventSet::Twins& pair : twins_) {
      ::ioctl(pair.narrow, PERF_EVENT_IOC_DISABLE, 0);
      ::ioctl(pair.full, PERF_EVENT_IOC_ENABLE, 0);
    }
  }
  for (const Tripwire& wire : tripwires_) ::ioctl(wire.event.get(), PERF_EVENT_IOC_DISABLE, 0);
}

void CopyNarrower::disarm() {
  for (CpuHelper& helper : helpers_) helper.recall();
  const std::lock_guard lock(mutex_);
  widen();
  for (const Tripwire& wire : tripwires_) {
    uint64_t ran_ns = 0;
    if (wire.sleeper != 0 && ::read(wire.event.get(), &ran_ns, sizeof ran_ns) > 0 && ran_ns != 0) {
      wakers_.insert(wire.sleeper);
    }
  }
  tripwires_.clear();
  twins_.clear();
  has_tripped_ = false;
}

}  // namespace flame::agent::stacks
