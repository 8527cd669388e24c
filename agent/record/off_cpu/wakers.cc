#include "agent/record/off_cpu/wakers.h"

#include <sys/ioctl.h>

#include <algorithm>

#include "agent/os/system.h"
#include "agent/symbols/kernel_symbols.h"

namespace flame::agent::off_cpu {
namespace {

// Both caches are emptied at this size.
constexpr size_t kMostCached = 2048;
constexpr int kMostOutsideLinks = 4;
constexpr uint64_t kRememberWakeupNs = base::kNsPerSecond;
constexpr uint64_t kMostBetweenSamplesNs = 10 * base::kNsPerMs;  // Of one wake-up.

// The frames outside one of these are the kernel's entry code, and then the interrupted thread's.
std::optional<wire::Waker::Kind> handler_named(std::string_view name) {
  for (const std::string_view start : {"hrtimer_wakeup", "__hrtimer_run_queues",
                                       "hrtimer_interrupt", "process_timeout", "call_timer_fn"}) {
    if (name.starts_with(start)) return wire::Waker::KIND_TIMER;
  }
  for (const std::string_view start :
       {"__handle_irq_event", "handle_irq_event", "handle_percpu_", "handle_softirqs",
        "__do_softirq", "irq_work_run", "__sysvec_", "sysvec_", "handle_IPI", "ipi_handler"}) {
    if (name.starts_with(start)) return wire::Waker::KIND_INTERRUPT;
  }
  return std::nullopt;
}

uint32_t read_newest_tid() {
  const std::string line = os::read_first_line("/proc/loadavg");
  return base::parse_number<uint32_t>(line.substr(line.rfind(' ') + 1)).value_or(0);
}

bool set_filter(int event, const char* filter) {
  return ::ioctl(event, PERF_EVENT_IOC_SET_FILTER, filter) == 0;
}

}  // namespace

Wakers::Wakers(const SchedTracepoints& tracepoints, const perf_event_attr& base,
               OffCpuAccounting& accounting, ThreadNames& names, WriteStack write_stack)
    : tracepoints_(tracepoints),
      accounting_(accounting),
      names_(names),
      write_stack_(std::move(write_stack)),
      stack_events_([this](const std::string& filter) { return open_stack_events(filter); },
                    read_newest_tid) {
  for (const Attr which : {kByThread, kByInterrupt, kMigration, kWithStack}) {
    attrs_.push_back(attr(which, tracepoints, base));
  }
}

perf_event_attr Wakers::attr(Attr which, const SchedTracepoints& tracepoints,
                             const perf_event_attr& base) {
  perf_event_attr attr = base;
  attr.type = PERF_TYPE_TRACEPOINT;
  attr.config = which == kMigration ? tracepoints.migration_id() : tracepoints.waking_id();
  attr.sample_type |= PERF_SAMPLE_RAW;
  attr.disabled = which == kWithStack;
  if (which == kWithStack) return attr;
  attr.sample_type = perf::kCommonSampleFields | PERF_SAMPLE_RAW;
  if (which == kByInterrupt) attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
  attr.exclude_callchain_user = 1;
  attr.sample_regs_user = 0;
  attr.sample_stack_user = 0;
  return attr;
}

// These filters only save work, since on_sample repeats them.
void Wakers::on_opened(Attr which, int event) {
  if (which == kByThread) set_filter(event, SchedTracepoints::kInThread);
  if (which == kByInterrupt) set_filter(event, SchedTracepoints::kInInterrupt);
}

std::vector<base::UniqueFd> Wakers::open_stack_events(const std::string& filter) const {
  std::vector<base::UniqueFd> events = open_(static_cast<uint32_t>(perf::kEveryThread));
  for (const base::UniqueFd& event : events) {
    if (!set_filter(event.get(), filter.c_str())) return {};
    ::ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0);
  }
  return events;
}

// Leaves the handler's frames in chain_.
Wakers::Kind Wakers::read_interrupt(const perf::TracepointSample& sample,
                                    perf::TracerOutput& output) {
  sample.read_kernel_chain(chain_);
  if (handlers_.size() >= kMostCached) handlers_.clear();
  for (size_t depth = 0; depth < chain_.size(); ++depth) {
    const auto [known, is_new] = handlers_.try_emplace(chain_[depth]);
    if (is_new) {
      // A return address may lie just past its function's end.
      const auto symbol = output.kernel_symbols().find(chain_[depth] - 1);
      if (symbol) known->second = handler_named(symbol->name);
    }
    if (const std::optional<Kind> kind = known->second) {
      chain_.resize(depth + 1);
      return *kind;
    }
  }
  return wire::Waker::KIND_INTERRUPT;
}

uint64_t Wakers::write_kernel_stack(const Chain& chain, perf::TracerOutput& output) {
  if (chain.empty()) return 0;
  // Damage to one chunk must not cost the later ones their stacks.
  const uint64_t chunk = output.writer().chunk();
  if (std::exchange(chunk_of_ids_, chunk) != chunk || kernel_stack_ids_.size() >= kMostCached) {
    kernel_stack_ids_.clear();
  }
  uint64_t& id = kernel_stack_ids_[chain];
  if (id != 0) return id;
  wire::Sample sample;
  sample.set_in_kernel(true);
  sample.mutable_kernel_chain()->Add(chain.begin(), chain.end());
  return id = write_stack_(sample, output);
}

// The host follows a chain through the target's threads by their own spans.
void Wakers::describe(OutsideWakeup link, uint64_t wait_began_ns, wire::Waker& out) {
  wire::Waker* waker = &out;
  for (int links = 0;; ++links) {
    waker->set_kind(link.kind);
    if (link.kind != wire::Waker::KIND_THREAD) return;
    names_.describe(link.waker, *waker->mutable_thread());
    const auto before = outside_wakeups_.find(link.waker.tid);
    if (links == kMostOutsideLinks || before == outside_wakeups_.end() ||
        before->second.time_ns < wait_began_ns || before->second.time_ns > link.time_ns) {
      return;
    }
    waker->set_awake_ns(link.time_ns - before->second.time_ns);
    waker = waker->mutable_woken_by();
    link = before->second;
  }
}

void Wakers::on_sample(Attr which, const perf::RingRecord& record, perf::TracerOutput& output) {
  const perf::TracepointSample sample = perf::parse_tracepoint_sample(record, attrs_[which]);
  if (which == kMigration) {
    const Migration migration = tracepoints_.migration_of(sample);
    return accounting_.on_migration(migration.tid, migration.cpu, record.time_ns);
  }
  const Wakeup wakeup = tracepoints_.wakeup_of(sample, record.time_ns);
  if (wakeup.in_interrupt != (which == kByInterrupt)) return;
  const bool wakes_target = accounting_.follows(wakeup.woken_tid);
  if (which == kByThread) stack_events_.on_wakeup(wakeup);
  if (which == kWithStack && !(stack_events_.on_sample(wakeup, wakes_target) && wakes_target)) {
    return;
  }
  // The idle task does only what an interrupt has left for it.
  const Kind kind = wakeup.in_interrupt       ? read_interrupt(sample, output)
                    : wakeup.current.tid == 0 ? wire::Waker::KIND_INTERRUPT
                                              : wire::Waker::KIND_THREAD;
  const OutsideWakeup link{wakeup.time_ns, kind, wakeup.current};
  if (!wakes_target) {
    outside_wakeups_[wakeup.woken_tid] = link;
    return;
  }

  // A thread's wake-up may have two samples, in either order. The one with the stack ends no sleep,
  // because its event goes on for a moment after the switches have stopped being recorded.
  WakerStack& stack = last_stacks_[wakeup.woken_tid % last_stacks_.size()];
  if (which == kWithStack) {
    stack.wakeup = wakeup;
    stack.chain.clear();
    stack.sample.Clear();
    if (kind == wire::Waker::KIND_THREAD && names_.is_target(sample.pid)) {
      perf::parse_sample(record, attrs_[which], stack.sample);
    } else {
      sample.read_kernel_chain(stack.chain);
    }
    if (accounting_.is_asleep(wakeup.woken_tid)) return;
  }
  const bool has_stack = stack.wakeup.woken_tid == wakeup.woken_tid &&
                         stack.wakeup.current.tid == wakeup.current.tid &&
                         record.time_ns < stack.wakeup.time_ns + kMostBetweenSamplesNs;
  if (has_stack) stack.wakeup = {};
  const OffCpuAccounting::Sleep sleep =
      accounting_.on_wakeup(wakeup.woken_tid, kind, record.time_ns);
  if (sleep.listed == nullptr) return;
  if (!sleep.listed->has_waker()) {
    describe(link, sleep.matters ? sleep.began_ns : UINT64_MAX, *sleep.listed->mutable_waker());
  }
  wire::Waker& waker = *sleep.listed->mutable_waker();
  if (!sleep.matters || waker.stack_id() != 0 || waker.kind() != kind) return;
  if (wakeup.in_interrupt) {
    waker.set_stack_id(write_kernel_stack(chain_, output));
  } else if (has_stack && waker.thread().tid() == wakeup.current.tid) {
    const bool is_long = record.time_ns >= sleep.began_ns + kLongWaitNs;
    waker.set_stack_id(write_thread_stack(stack, is_long, output));
  }
}

uint64_t Wakers::write_thread_stack(WakerStack& stack, bool is_for_long_sleep,
                                    perf::TracerOutput& output) {
  // A kernel that gives no stack at a switch fills in no registers here either.
  if (!stack.sample.in_kernel()) return write_kernel_stack(stack.chain, output);
  uint32_t& left = writes_left_[is_for_long_sleep];
  if (left == 0) return 0;
  --left;
  return write_stack_(stack.sample, output);
}

void Wakers::tick(uint64_t time_ns) {
  stack_events_.tick();
  for (uint32_t& left : writes_left_) left = std::min(left + kWritesPerTick, kMostSavedWrites);
  std::erase_if(outside_wakeups_, [&](const auto& entry) {
    return entry.second.time_ns + kRememberWakeupNs < time_ns;
  });
}

}  // namespace flame::agent::off_cpu
