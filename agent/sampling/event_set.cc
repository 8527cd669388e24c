#include "agent/sampling/event_set.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <set>
#include <utility>

#include "agent/sampling/event_names.h"
#include "agent/sampling/perf_records.h"
#include "agent/sampling/processes.h"
#include "agent/sampling/refusals.h"
#include "agent/sampling/tracer.h"
#include "agent/support/system.h"
#include "proto/error.h"

namespace flame {
namespace {

constexpr size_t kUnsampledRingBytes = 256 << 10;
// What some 150 programs leave as they start and end.
constexpr size_t kTaskRingBytes = 128 << 10;
// Any user may lock this much for each CPU, and often no more.
constexpr size_t kAlwaysGrantedRingBytes = 512 << 10;
constexpr uint64_t kSteadyRingsBytes = 4 << 20;
constexpr size_t kMaxAsideBytes = 1536 << 10;
constexpr size_t kExpendableRingBytes = 4 << 20;
// A storm of 300,000 switches a second, at two records each.
constexpr uint64_t kSwitchBytesPerSecond = 24 << 20;
constexpr uint64_t kUsualMinRingBytes = 1 << 20;
constexpr uint64_t kMaxRingBytes = 64 << 20;
constexpr uint64_t kAssumedEventRateHz = 4000;
// Threads that keep appearing after this many scans descend from ones already attached.
constexpr int kMaxThreadScans = 4;

// The kernel reserves the whole stack area in the ring, however little of it is live.
size_t sample_bytes(const perf_event_attr& attr) {
  return attr.sample_stack_user + 512;
}

size_t largest_sample_bytes(const EventPlan& plan) {
  size_t bytes = 0;
  for (const EventSource& source : plan.sources) bytes = std::max(bytes, sample_bytes(source.attr));
  return bytes;
}

size_t smallest_ring_bytes(const EventPlan& plan) {
  return std::max(std::bit_ceil(2 * largest_sample_bytes(plan)), page_bytes());
}

// 0 for an event that comes as it pleases.
uint64_t steady_rate_hz(const perf_event_attr& attr) {
  const EventSpec spec{.type = attr.type, .config = attr.config};
  if (attr.freq) return attr.sample_freq;
  if (!spec.is_clock() && !spec.counts_any_code()) return 0;
  return std::max<uint64_t>(kNsPerSecond / attr.sample_period, 1);
}

perf_event_attr without_samples(perf_event_attr attr) {
  attr.config = PERF_COUNT_SW_DUMMY;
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

size_t choose_ring_bytes(const EventPlan& plan, uint64_t board_memory_bytes) {
  uint64_t bytes_per_s = 0;
  bool has_storms = false;
  for (const EventSource& source : plan.sources) {
    if (source.is_expendable) continue;
    const uint64_t rate_hz = steady_rate_hz(source.attr);
    has_storms |= rate_hz == 0;
    bytes_per_s += source.attr.context_switch
                       ? kSwitchBytesPerSecond
                       : (rate_hz != 0 ? rate_hz : kAssumedEventRateHz) * sample_bytes(source.attr);
  }
  uint64_t wanted = bytes_per_s / 3;
  if (!has_storms)
    wanted = std::clamp(kSteadyRingsBytes / plan.cpus.size(), bytes_per_s / 10, wanted);
  wanted = std::clamp(wanted, kUsualMinRingBytes, kMaxRingBytes);
  const auto affordable =
      static_cast<size_t>(std::min(wanted, board_memory_bytes / 16 / plan.cpus.size()));
  return std::max(std::bit_floor(affordable), smallest_ring_bytes(plan));
}

EventSet::EventSet(const EventPlan& plan, pid_t scope, std::vector<uint32_t> online,
                   size_t ring_bytes, PerfKernel& kernel)
    : plan_(plan), scope_(scope), online_(std::move(online)), kernel_(kernel) {
  const size_t smallest = smallest_ring_bytes(plan);
  const size_t wanted = std::max(std::bit_ceil(ring_bytes), smallest);
  size_t bytes = wanted;
  int refusal = 0;
  while (const int code = map_rings(bytes, refusal != 0)) {
    if (bytes == smallest) throw Error(explain_ring_refusal(code, bytes, kernel));
    refusal = code;
    bytes /= 2;
  }
  if (refusal != 0) {
    notices_.push_back({"small-ring", "samples may be lost with buffers of " +
                                          std::to_string(bytes / 1024) + " KiB; " +
                                          explain_ring_refusal(refusal, wanted, kernel)});
  }
  rings_.reserve(memories_.size());
  for (const RingMemory& memory : memories_) rings_.push_back(memory.reader());
  for (const EventSource& source : plan.sources) {
    if (!source.is_on_demand) continue;
    source.tracer->lend(source.tracer_attr, [this, &source](uint32_t tid) {
      return open_on_demand(source, static_cast<pid_t>(tid));
    });
  }
}

// Where locked memory is short, rings for mappings would halve those for samples, so they share.
int EventSet::map_rings(size_t ring_bytes, bool is_short_of_memory) {
  memories_.clear();
  ring_owners_.clear();
  const bool shares = is_short_of_memory && ring_bytes <= kAlwaysGrantedRingBytes;
  const bool is_system = scope_ == kEveryThread;
  for (const uint32_t cpu : online_) {
    const size_t bytes = is_sampled(cpu) ? ring_bytes : std::min(ring_bytes, kUnsampledRingBytes);
    if (const int code = map_ring(cpu, bytes, shares && is_system)) return code;
  }
  const auto map_row = [this](size_t bytes, bool follows_system) {
    for (const uint32_t cpu : online_) {
      if (const int code = map_ring(cpu, bytes, follows_system)) return code;
    }
    return 0;
  };
  if (std::ranges::any_of(plan_.sources, &EventSource::is_expendable)) {
    if (const int code = map_row(std::min(ring_bytes, kExpendableRingBytes), false)) return code;
  }
  task_row_ = shares ? 0 : memories_.size();
  return shares ? 0 : map_row(std::max(kTaskRingBytes, ring_bytes / 16), is_system);
}

int EventSet::map_ring(uint32_t cpu, size_t bytes, bool follows_system) {
  perf_event_attr attr = without_samples(plan_.base);
  attr.watermark = 1;
  // Waking costs as much as several samples. Root's agent gets its turn at once, so it can be
  // later.
  const bool can_wait = ::geteuid() == 0 && bytes > kUsualMinRingBytes &&
                        std::ranges::none_of(plan_.sources, [](const EventSource& source) {
                          return steady_rate_hz(source.attr) == 0;
                        });
  attr.wakeup_watermark = bytes / (can_wait ? 2 : 4);
  if (follows_system) {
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
  return 0;
}

bool EventSet::is_sampled(uint32_t cpu) const {
  return std::ranges::any_of(plan_.sources,
                             [&](const EventSource& source) { return source.is_on(cpu); });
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
      make_room();
    }
    if (seen.size() == seen_before) return;
  }
}

void EventSet::attach_at_exec(pid_t pid) {
  if (!attach_thread(pid, true)) throw Error("the command was killed before it could start");
}

bool EventSet::attach_thread(pid_t tid, bool at_exec) {
  for (size_t ring = 0; ring < online_.size(); ++ring) {
    const auto attach = [&](perf_event_attr attr, const EventSource* source) {
      if (source == nullptr) follow_processes(attr);
      attr.inherit = 1;
      attr.disabled = at_exec;
      attr.enable_on_exec = at_exec;
      return open_into_ring(attr, source, tid, ring);
    };
    if (!attach(without_samples(plan_.base), nullptr)) return false;
    for (const EventSource& source : plan_.sources) {
      if (source.is_cpu_wide || source.is_on_demand || !source.is_on(online_[ring])) continue;
      if (!attach(source.attr, &source)) return false;
    }
  }
  return true;
}

void EventSet::open_cpu_wide() {
  for (const EventSource& source : plan_.sources) {
    if (source.is_on_demand || (!source.is_cpu_wide && scope_ != kEveryThread)) continue;
    for (size_t ring = 0; ring < online_.size(); ++ring) {
      if (source.is_on(online_[ring])) open_into_ring(source.attr, &source, kEveryThread, ring);
    }
  }
}

std::vector<UniqueFd> EventSet::open_on_demand(const EventSource& source, pid_t tid) {
  std::vector<UniqueFd> events;
  try {
    for (size_t ring = 0; ring < online_.size(); ++ring) {
      if (!source.is_on(online_[ring])) continue;
      if (!events.emplace_back(open_event(source.attr, &source, tid, ring))) return {};
    }
  } catch (const Error&) {
    return {};  // Out of descriptors, say, which need not end the recording.
  }
  return events;
}

bool EventSet::open_into_ring(const perf_event_attr& attr, const EventSource* source, pid_t tid,
                              size_t ring) {
  UniqueFd event = open_event(attr, source, tid, ring);
  if (!event) return false;
  if (source != nullptr && source->tracer != nullptr) {
    source->tracer->on_opened(source->tracer_attr, event.get());
  }
  events_.push_back({std::move(event), source});
  return true;
}

UniqueFd EventSet::open_event(const perf_event_attr& attr, const EventSource* source, pid_t tid,
                              size_t ring) {
  UniqueFd event = open_perf_event(attr, tid, online_[ring]);
  if (!event && errno == ESRCH) return {};
  if (!event) throw Error(explain_refusal(errno, tid, kernel_));
  size_t row = task_row_;
  if (source != nullptr) row = source->is_expendable ? online_.size() : 0;
  if (::ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, ring_owners_[row + ring].get()) != 0) {
    // Recent kernels refuse this once the thread has exited.
    if (errno == ENODEV) return {};
    throw errno_error("cannot share the sample buffer of CPU " + std::to_string(online_[ring]));
  }
  uint64_t id = 0;
  if (::ioctl(event.get(), PERF_EVENT_IOC_ID, &id) != 0)
    throw errno_error("cannot identify an event");
  if (source != nullptr) sources_by_id_[id] = source;
  return event;
}

std::vector<int> EventSet::descriptors_of(const Tracer* tracer) const {
  std::vector<int> descriptors;
  for (const OpenEvent& event : events_) {
    if (event.source && event.source->tracer == tracer) descriptors.push_back(event.fd.get());
  }
  return descriptors;
}

std::vector<int> EventSet::all_descriptors() const {
  std::vector<int> descriptors;
  descriptors.reserve(events_.size() + ring_owners_.size());
  for (const OpenEvent& event : events_) descriptors.push_back(event.fd.get());
  for (const UniqueFd& owner : ring_owners_) descriptors.push_back(owner.get());
  return descriptors;
}

void EventSet::stop() {
  for (const int event : all_descriptors()) ::ioctl(event, PERF_EVENT_IOC_DISABLE, 0);
}

void EventSet::make_room() {
  const Ring::Shrink shrink = [this](const RingRecord& record) {
    const auto found = record.type == PERF_RECORD_SAMPLE
                           ? sources_by_id_.find(parse_sample_id(record))
                           : sources_by_id_.end();
    if (found == sources_by_id_.end()) return std::string(record.body);
    return without_dead_stack(record, found->second->attr);
  };
  size_t held_bytes = 0;
  for (const Ring& ring : rings_) held_bytes += ring.aside_bytes();
  // From the last, so that samples cannot use up the room before mappings get any.
  for (size_t i = rings_.size(); i-- > 0;) {
    Ring& ring = rings_[i];
    held_bytes -= ring.aside_bytes();
    ring.set_aside(kMaxAsideBytes - std::min(held_bytes, kMaxAsideBytes), shrink);
    held_bytes += ring.aside_bytes();
  }
}

std::optional<uint64_t> EventSet::lost_records() const {
  if (plan_.base.read_format == 0) return std::nullopt;
  uint64_t total = 0;
  const auto count = [&](const UniqueFd& event) {
    struct {
      uint64_t count, lost;
    } values{};
    if (::read(event.get(), &values, sizeof values) == sizeof values) total += values.lost;
  };
  for (const OpenEvent& event : events_) {
    if (event.source == nullptr || !event.source->is_expendable) count(event.fd);
  }
  std::ranges::for_each(ring_owners_, count);
  return total;
}

bool EventSet::may_hide_loss() const {
  return std::ranges::any_of(std::span(rings_).first(online_.size()), [&](const Ring& ring) {
    return ring.may_hide_loss(largest_sample_bytes(plan_));
  });
}

// Like a sample, a loss starts with the id of an event that writes to the ring.
bool EventSet::is_loss_of_expendables(const RingRecord& record) const {
  if (record.type != PERF_RECORD_LOST) return false;
  const auto found = sources_by_id_.find(parse_sample_id(record));
  return found != sources_by_id_.end() && found->second->is_expendable;
}

}  // namespace flame
