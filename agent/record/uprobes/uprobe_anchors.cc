#include "agent/record/uprobes/uprobe_anchors.h"

#include "agent/os/system.h"
#include "agent/perf/perf_records.h"

namespace flame::agent::uprobes {

std::optional<perf_event_attr> event_that_prevents_context_swap(const perf_event_attr& base,
                                                                perf::PerfKernel& kernel,
                                                                uint32_t cpu) {
  perf_event_attr attr = base;
  attr.config = PERF_COUNT_SW_DUMMY;
  attr.inherit = 1;
  attr.sample_type |= PERF_SAMPLE_READ;  // A count that must stay with its thread.
  if (kernel.try_open(attr, perf::kThisThread, cpu) != 0) return std::nullopt;
  return attr;
}

UprobeAnchors::Child UprobeAnchors::anchor(pid_t pid, std::span<const perf_event_attr> uprobes) {
  constexpr uint32_t kAnyCpu = UINT32_MAX;
  Child child;
  for (perf_event_attr attr : uprobes) {
    attr.disabled = 1;
    if (!child.events.emplace_back(perf::open_perf_event(attr, pid, kAnyCpu))) return {};
  }
  child.anchored_ns = os::now_ns();
  return child;
}

void UprobeAnchors::follow(const perf::RingRecord& record,
                           std::span<const perf_event_attr> uprobes) {
  if (record.type != PERF_RECORD_FORK && record.type != PERF_RECORD_EXIT) return;
  const wire::Fork task = perf::parse_fork(record);
  const bool is_process = task.pid() == task.tid() && task.pid() != 0;
  if (record.type == PERF_RECORD_FORK) {
    if (is_process) children_[task.pid()] = anchor(static_cast<pid_t>(task.pid()), uprobes);
    return;
  }
  if (is_process) children_.erase(task.pid());
  for (const auto& [pid, child] : children_) came_late_ |= child.anchored_ns > record.time_ns;
}

}  // namespace flame::agent::uprobes
