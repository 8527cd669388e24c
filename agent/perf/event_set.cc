#include "agent/perf/event_set.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <set>
#include <utility>

#include "agent/os/system.h"
#include "agent/perf/perf_records.h"
#include "agent/perf/refusals.h"
#include "agent/perf/ring_size.h"
#include "agent/perf/tracer.h"
#include "agent/target/processes.h"
#include "common/base/error.h"

namespace flame::agent::perf {
namespace {

constexpr size_t kUnsampledRingBytes = 256 << 10;
// Holds the sideband records of about 150 programs that start and exit.
constexpr size_t kSidebandRingBytes = 128 << 10;
// Any user may lock this much for each CPU, and often no more.
constexpr size_t kAlwaysGrantedRingBytes = 512 << 10;
constexpr size_t kMaxAsideBytes = 1536 << 10;
constexpr size_t kExpendableRingBytes = 4 << 20;
// Of on-demand events for every thread, each of which replaces the one before.
constexpr size_t kGenerationsRemembered = 256;
// Threads that keep appearing after this many scans descend from ones already attached.
constexpr int kMaxThreadScans = 4;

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

EventSet::EventSet(const EventPlan& plan, std::vector<uint32_t> cpus, size_t ring_bytes,
                   PerfKernel& kernel)
    : plan_(plan), cpus_(std::move(cpus)), kernel_(kernel) {
  const size_t smallest = smallest_ring_bytes(plan);
  const size_t wanted = std::max(std::bit_ceil(ring_bytes), smallest);
  size_t bytes = wanted;
  int refusal = 0;
  while (const int code = map_rings(bytes, refusal != 0)) {
    if (bytes == smallest) throw base::Error(explain_ring_refusal(code, bytes, kernel));
    refusal = code;
    bytes /= 2;
  }
  ring_bytes_ = bytes;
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
  if (std::ranges::none_of(plan.sources, &EventSource::is_cpu_wide)) return;
  watches_.reserve(cpus_.size());
  for (size_t ring = 0; ring < cpus_.size(); ++ring) {
    watches_.emplace_back(cpus_[ring], kernel);
    follow_system_on(ring);
  }
}

// If locked memory is short, mappings share the sample rings instead of halving their size.
int EventSet::map_rings(size_t ring_bytes, bool is_short_of_memory) {
  memories_.clear();
  ring_owners_.clear();
  const bool shares = is_short_of_memory && ring_bytes <= kAlwaysGrantedRingBytes;
  for (const uint32_t cpu : cpus_) {
    const size_t bytes = is_sampled(cpu) ? ring_bytes : std::min(ring_bytes, kUnsampledRingBytes);
    if (const int code = map_ring(cpu, bytes)) return code;
  }
  const auto map_row = [this](size_t bytes) {
    for (const uint32_t cpu : cpus_) {
      if (const int code = map_ring(cpu, bytes)) return code;
    }
    return 0;
  };
  if (std::ranges::any_of(plan_.sources, &EventSource::is_expendable)) {
    if (const int code = map_row(std::min(ring_bytes, kExpendableRingBytes))) return code;
  }
  sideband_row_ = shares ? 0 : memories_.size();
  return shares ? 0 : map_row(std::max(kSidebandRingBytes, ring_bytes / 16));
}

int EventSet::map_ring(uint32_t cpu, size_t bytes) {
  perf_event_attr attr = without_samples(plan_.base);
  attr.watermark = 1;
  attr.wakeup_watermark = watermark_bytes(plan_, bytes);
  attr.disabled = 1;
  base::UniqueFd owner = open_perf_event(attr, kThisThread, cpu);
  if (!owner) throw base::Error(explain_refusal(errno, kThisThread, kernel_));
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

// A thread created during a scan has inherited all, some or none of its parent's events, and
// nothing tells which. It gets its own, and only one event's samples are kept.
void EventSet::attach_process(pid_t pid) {
  std::set<pid_t> seen;
  for (int scan = 0; scan < kMaxThreadScans; ++scan) {
    const size_t seen_before = seen.size();
    for (const pid_t tid : target::list_threads(pid)) {
      if (seen.insert(tid).second && attach_thread(tid, false) && scan > 0) {
        may_sample_twice_ = true;
      }
      make_room();
    }
    if (seen.size() == seen_before) return;
  }
}

void EventSet::close_ended_threads() {
  std::erase_if(events_, [this](const OpenEvent& event) {
    // A tracer may know a descriptor by number.
    if (event.tid == kEveryThread || (event.source != nullptr && event.source->tracer != nullptr))
      return false;
    pollfd state{event.fd.get(), 0, 0};
    if (::poll(&state, 1, 0) != 1 || (state.revents & POLLHUP) == 0) return false;
    lost_by_replaced_ += lost_by(event);
    if (uint64_t id = 0; ::ioctl(event.fd.get(), PERF_EVENT_IOC_ID, &id) == 0) {
      const std::lock_guard lock(sources_mutex_);
      sources_by_id_.erase(id);
    }
    return true;
  });
}

void EventSet::attach_at_exec(pid_t pid) {
  if (!attach_thread(pid, true)) throw base::Error("the command was killed before it could start");
}

bool EventSet::attach_thread(pid_t tid, bool at_exec) {
  for (size_t ring = 0; ring < cpus_.size(); ++ring) {
    const auto attach = [&](perf_event_attr attr, const EventSource* source) {
      if (source == nullptr) follow_processes(attr);
      attr.inherit = 1;
      const bool waits_its_turn = source != nullptr && source->pace == EventSource::Pace::kSlow;
      attr.disabled = at_exec || waits_its_turn;
      attr.enable_on_exec = at_exec && !waits_its_turn;
      return open_into_ring(attr, source, tid, ring);
    };
    if (!plan_.follows_every_process && !attach(without_samples(plan_.base), nullptr)) return false;
    for (const EventSource& source : plan_.sources) {
      if (source.is_cpu_wide || source.is_on_demand || !source.is_on(cpus_[ring])) continue;
      if (!attach(source.attr, &source)) return false;
    }
  }
  return true;
}

void EventSet::follow_system_on(size_t ring) {
  if (!plan_.follows_every_process) return;
  perf_event_attr attr = without_samples(plan_.base);
  follow_processes(attr);
  open_into_ring(attr, nullptr, kEveryThread, ring);
}

void EventSet::open_cpu_wide_on(size_t ring) {
  for (const EventSource& source : plan_.sources) {
    if (source.is_on_demand || !source.is_cpu_wide) continue;
    if (source.is_on(cpus_[ring])) open_into_ring(source.attr, &source, kEveryThread, ring);
  }
}

void EventSet::open_cpu_wide() {
  for (size_t ring = 0; ring < cpus_.size(); ++ring) open_cpu_wide_on(ring);
}

std::vector<uint32_t> EventSet::follow_hotplug() {
  std::vector<uint32_t> arrivals;
  for (size_t ring = 0; ring < watches_.size(); ++ring) {
    if (watches_[ring].is_alive()) continue;
    watches_[ring] = CpuWatch(cpus_[ring], kernel_);
    if (!watches_[ring].is_alive()) continue;
    follow_system_on(ring);
    open_cpu_wide_on(ring);
    arrivals.push_back(cpus_[ring]);
  }
  return arrivals;
}

std::vector<base::UniqueFd> EventSet::open_on_demand(const EventSource& source, pid_t tid) {
  std::vector<base::UniqueFd> events;
  try {
    for (size_t ring = 0; ring < cpus_.size(); ++ring) {
      if (!source.is_on(cpus_[ring])) continue;
      base::UniqueFd event = open_event(source.attr, &source, tid, ring);
      if (!event && tid != kEveryThread) return {};
      if (event) events.push_back(std::move(event));
    }
  } catch (const base::Error&) {
    return {};  // Out of descriptors, say, which need not end the recording.
  }
  return events;
}

bool EventSet::open_into_ring(const perf_event_attr& attr, const EventSource* source, pid_t tid,
                              size_t ring) {
  base::UniqueFd event = open_event(attr, source, tid, ring);
  if (!event) return false;
  const auto is_forerunner = [&](const OpenEvent& old) {
    return old.tid == tid && old.ring == ring && old.source == source;
  };
  const auto dead =
      tid == kEveryThread ? std::ranges::find_if(events_, is_forerunner) : events_.end();
  if (dead != events_.end()) {
    lost_by_replaced_ += lost_by(*dead);
    return ::dup3(event.get(), dead->fd.get(), O_CLOEXEC) >= 0;  // A tracer may know it by number.
  }
  if (source != nullptr && source->tracer != nullptr) {
    source->tracer->on_opened(source->tracer_attr, event.get());
  }
  events_.push_back({std::move(event), source, tid, ring});
  return true;
}

base::UniqueFd EventSet::open_event(const perf_event_attr& attr, const EventSource* source,
                                    pid_t tid, size_t ring) {
  base::UniqueFd event = open_perf_event(attr, tid, cpus_[ring]);
  if (!event && errno == (tid == kEveryThread ? ENODEV : ESRCH)) return {};
  if (!event) throw base::Error(explain_refusal(errno, tid, kernel_));
  uint64_t id = 0;
  if (::ioctl(event.get(), PERF_EVENT_IOC_ID, &id) != 0)
    throw base::errno_error("cannot identify an event");
  if (source != nullptr) {
    const std::lock_guard lock(sources_mutex_);
    sources_by_id_[id] = source;
    if (source->is_on_demand && tid == kEveryThread) {
      passing_ids_.push_back(id);
      if (passing_ids_.size() > kGenerationsRemembered * cpus_.size()) {
        sources_by_id_.erase(passing_ids_.front());
        passing_ids_.pop_front();
      }
    }
  }
  size_t row = sideband_row_;
  if (source != nullptr) row = source->is_expendable ? cpus_.size() : 0;
  if (::ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, ring_owners_[row + ring].get()) != 0) {
    // Recent kernels refuse this once the thread has exited.
    if (errno == ENODEV) return {};
    throw base::errno_error("cannot share the ring buffer of CPU " + std::to_string(cpus_[ring]));
  }
  return event;
}

const EventSource* EventSet::source_of(uint64_t id) const {
  const std::lock_guard lock(sources_mutex_);
  const auto found = sources_by_id_.find(id);
  return found == sources_by_id_.end() ? nullptr : found->second;
}

void EventSet::set_pace(EventSource::Pace pace) {
  for (const OpenEvent& event : events_) {
    if (event.source == nullptr || event.source->pace == EventSource::Pace::kOnly) continue;
    ::ioctl(event.fd.get(),
            event.source->pace == pace ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
  }
}

void EventSet::stop() {
  for (const OpenEvent& event : events_) ::ioctl(event.fd.get(), PERF_EVENT_IOC_DISABLE, 0);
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

uint64_t EventSet::lost_by(const OpenEvent& event) const {
  if (plan_.base.read_format == 0 || (event.source && event.source->is_expendable)) return 0;
  struct {
    uint64_t count, lost;
  } values{};
  return ::read(event.fd.get(), &values, sizeof values) == sizeof values ? values.lost : 0;
}

std::optional<uint64_t> EventSet::lost_records() const {
  if (plan_.base.read_format == 0) return std::nullopt;
  uint64_t total = lost_by_replaced_;
  for (const OpenEvent& event : events_) total += lost_by(event);
  return total;
}

bool EventSet::may_hide_loss() const {
  return std::ranges::any_of(std::span(rings_).first(cpus_.size()), [&](const Ring& ring) {
    return ring.may_hide_loss(largest_sample_bytes(plan_));
  });
}

bool EventSet::may_hide_sideband_loss() const {
  return sideband_row_ != 0 &&
         std::ranges::any_of(std::span(rings_).subspan(sideband_row_),
                             [](const Ring& ring) { return ring.may_hide_loss(PATH_MAX); });
}

bool EventSet::sideband_ring_was_full() {
  return std::ranges::any_of(rings().subspan(sideband_row_), [](Ring& ring) {
    ring.refresh();
    return ring.front_time_ns() && ring.may_hide_loss(PATH_MAX);
  });
}

// Like a sample, a loss starts with the id of an event that writes to the ring.
bool EventSet::is_loss_of_expendables(const RingRecord& record) const {
  if (record.type != PERF_RECORD_LOST) return false;
  const auto found = sources_by_id_.find(parse_sample_id(record));
  return found != sources_by_id_.end() && found->second->is_expendable;
}

bool EventSet::is_sideband_loss(const RingRecord& record) const {
  return record.type == PERF_RECORD_LOST && sideband_row_ != 0 &&
         !sources_by_id_.contains(parse_sample_id(record));
}

}  // namespace flame::agent::perf
