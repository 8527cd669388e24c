#include "agent/sampling/event_set.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <bit>
#include <set>

#include "agent/sampling/event_names.h"
#include "agent/sampling/processes.h"
#include "agent/sampling/refusals.h"
#include "agent/support/system.h"
#include "proto/error.h"

namespace flame {
namespace {

constexpr size_t kUnsampledRingBytes = 256 << 10;
constexpr uint64_t kUsualMinRingBytes = 1 << 20;
constexpr uint64_t kMaxRingBytes = 64 << 20;
constexpr uint64_t kAssumedEventRateHz = 4000;
// Threads that keep appearing after this many scans descend from ones already attached.
constexpr int kMaxThreadScans = 4;

// The kernel reserves the whole stack area in the ring, however little of it is live.
size_t sample_bytes(const perf_event_attr& attr) {
  return attr.sample_stack_user + 512;
}

size_t smallest_ring_bytes(const perf_event_attr& attr) {
  return std::max(std::bit_ceil(2 * sample_bytes(attr)), page_bytes());
}

uint64_t expected_rate_hz(const perf_event_attr& attr) {
  if (attr.freq) return attr.sample_freq;
  const EventSpec spec{.type = attr.type, .config = attr.config};
  if (spec.is_clock() || spec.counts_any_code()) return kNsPerSecond / attr.sample_period;
  return kAssumedEventRateHz;
}

perf_event_attr without_samples(perf_event_attr attr) {
  attr.type = PERF_TYPE_SOFTWARE;
  attr.config = PERF_COUNT_SW_DUMMY;
  attr.freq = 0;
  attr.sample_period = 1;
  return attr;
}

void follow_processes(perf_event_attr& attr) {
  attr.mmap = 1;
  attr.mmap2 = 1;
  attr.comm = 1;
  attr.comm_exec = 1;
  attr.task = 1;
}

}  // namespace

size_t choose_ring_bytes(const perf_event_attr& attr, size_t cpus, uint64_t board_memory_bytes) {
  const uint64_t wanted = std::clamp<uint64_t>(expected_rate_hz(attr) * sample_bytes(attr) / 3,
                                               kUsualMinRingBytes, kMaxRingBytes);
  const auto affordable = static_cast<size_t>(std::min(wanted, board_memory_bytes / 16 / cpus));
  return std::max(std::bit_floor(affordable), smallest_ring_bytes(attr));
}

EventSet::EventSet(const EventPlan& plan, pid_t scope, std::vector<uint32_t> online,
                   size_t ring_bytes, PerfKernel& kernel)
    : plan_(plan), scope_(scope), online_(std::move(online)), kernel_(kernel) {
  const size_t smallest = smallest_ring_bytes(plan.attr);
  const size_t wanted = std::max(std::bit_ceil(ring_bytes), smallest);
  size_t bytes = wanted;
  int refusal = 0;
  while (const int code = map_rings(bytes)) {
    if (bytes == smallest) throw Error(explain_ring_refusal(code, bytes, kernel));
    refusal = code;
    bytes /= 2;
  }
  if (refusal != 0) {
    notices_.push_back({"small-ring", "samples may be lost with buffers of " +
                                          std::to_string(bytes / 1024) + " KiB; " +
                                          explain_ring_refusal(refusal, wanted, kernel)});
  }
  for (const RingMemory& memory : memories_) rings_.push_back(memory.reader());
}

int EventSet::map_rings(size_t ring_bytes) {
  memories_.clear();
  ring_owners_.clear();
  for (const uint32_t cpu : online_) {
    const size_t bytes = is_sampled(cpu) ? ring_bytes : std::min(ring_bytes, kUnsampledRingBytes);
    perf_event_attr attr = without_samples(plan_.attr);
    attr.watermark = 1;
    attr.wakeup_watermark = bytes / 4;
    if (scope_ == kEveryThread) {
      follow_processes(attr);
    } else {
      attr.disabled = 1;
    }
    UniqueFd owner = open_perf_event(attr, scope_, cpu);
    if (!owner) throw Error(explain_refusal(errno, scope_, kernel_));
    auto memory = RingMemory::map(owner.get(), bytes);
    if (!memory) return errno;
    ring_owners_.push_back(std::move(owner));
    memories_.push_back(std::move(*memory));
  }
  return 0;
}

bool EventSet::is_sampled(uint32_t cpu) const {
  return std::ranges::count(plan_.cpus, cpu) != 0;
}

// A thread born during a scan has inherited all, some or none of its creator's events, and nothing
// tells which. It gets its own, and the translator keeps one event's samples.
void EventSet::attach_process(pid_t pid) {
  std::set<pid_t> seen;
  for (int scan = 0; scan < kMaxThreadScans; ++scan) {
    const size_t seen_before = seen.size();
    for (const pid_t tid : list_threads(pid)) {
      if (seen.insert(tid).second && attach_thread(tid, false) && scan > 0) {
        may_sample_twice_ = true;
      }
    }
    if (seen.size() == seen_before) return;
  }
}

void EventSet::attach_at_exec(pid_t pid) {
  if (!attach_thread(pid, true)) throw Error("the command was killed before it could start");
}

bool EventSet::attach_thread(pid_t tid, bool at_exec) {
  for (size_t ring = 0; ring < online_.size(); ++ring) {
    perf_event_attr attr = is_sampled(online_[ring]) ? plan_.attr : without_samples(plan_.attr);
    follow_processes(attr);
    attr.inherit = 1;
    attr.disabled = at_exec;
    attr.enable_on_exec = at_exec;
    if (!open_into_ring(attr, tid, ring)) return false;
  }
  return true;
}

void EventSet::sample_whole_system() {
  for (size_t ring = 0; ring < online_.size(); ++ring) {
    if (is_sampled(online_[ring])) open_into_ring(plan_.attr, kEveryThread, ring);
  }
}

bool EventSet::open_into_ring(const perf_event_attr& attr, pid_t tid, size_t ring) {
  UniqueFd event = open_perf_event(attr, tid, online_[ring]);
  if (!event && errno == ESRCH) return false;
  if (!event) throw Error(explain_refusal(errno, tid, kernel_));
  if (::ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, ring_owners_[ring].get()) != 0) {
    // Recent kernels refuse this once the thread has exited.
    if (errno == ENODEV) return false;
    throw errno_error("cannot share the sample buffer of CPU " + std::to_string(online_[ring]));
  }
  events_.push_back(std::move(event));
  return true;
}

void EventSet::stop() {
  for (const auto* group : {&events_, &ring_owners_}) {
    for (const UniqueFd& event : *group) ::ioctl(event.get(), PERF_EVENT_IOC_DISABLE, 0);
  }
}

std::optional<uint64_t> EventSet::lost_records() const {
  if (plan_.attr.read_format == 0) return std::nullopt;
  uint64_t total = 0;
  for (const auto* group : {&events_, &ring_owners_}) {
    for (const UniqueFd& event : *group) {
      struct {
        uint64_t count, lost;
      } values{};
      if (::read(event.get(), &values, sizeof values) == sizeof values) total += values.lost;
    }
  }
  return total;
}

bool EventSet::may_hide_loss() const {
  return std::ranges::any_of(
      rings_, [&](const Ring& ring) { return ring.may_hide_loss(sample_bytes(plan_.attr)); });
}

}  // namespace flame
