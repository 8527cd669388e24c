#include "agent/perf/cpu_hotplug.h"

#include <algorithm>

#include "agent/os/system.h"
#include "agent/perf/refusals.h"
#include "common/base/error.h"
#include "common/options/recording_options.h"

namespace flame::agent::perf {
namespace {

// On a board with no better clock, an event's time moves once a tick.
constexpr int kLongestTickMs = 20;

void plan_for_offline_cpu(uint32_t cpu, EventPlan& plan, PerfKernel& kernel) {
  plan.cpus.push_back(cpu);
  for (EventSource& source : plan.sources) {
    const uint32_t type = source.attr.type;
    if (type == PERF_TYPE_SOFTWARE || type == PERF_TYPE_TRACEPOINT ||
        kernel.try_open(source.attr, kThisThread, cpu) == 0) {
      source.cpus.push_back(cpu);
    } else if (source.cpus.size() + 1 == plan.cpus.size()) {
      plan.notices.push_back({"cpu-offline", "offline CPU " + std::to_string(cpu) + " refuses " +
                                                 plan.events[source.event].name() +
                                                 ", and is left out if it comes online"});
    }
  }
}

}  // namespace

std::vector<uint32_t> plan_for_offline_cpus(const wire::StartRecording& request,
                                            const std::vector<uint32_t>& online, EventPlan& plan,
                                            PerfKernel& kernel) {
  std::vector<uint32_t> all = online;
  const std::string present = os::read_first_line("/sys/devices/system/cpu/present");
  if (present.empty()) return all;
  for (const uint32_t cpu : options::parse_cpu_list(present)) {
    if (std::ranges::count(online, cpu) != 0) continue;
    all.push_back(cpu);
    if (request.cpus().empty()) plan_for_offline_cpu(cpu, plan, kernel);
  }
  return all;
}

CpuWatch::CpuWatch(uint32_t cpu, PerfKernel& kernel) {
  perf_event_attr attr{.type = PERF_TYPE_SOFTWARE,
                       .size = sizeof attr,
                       .config = PERF_COUNT_SW_DUMMY,
                       .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED};
  attr.exclude_kernel = 1;
  event_ = open_perf_event(attr, kEveryThread, cpu);
  if (!event_ && errno != ENODEV) throw base::Error(explain_refusal(errno, kEveryThread, kernel));
}

bool CpuWatch::is_alive() const {
  if (!event_) return false;
  const uint64_t before_ns = enabled_ns();
  for (int waited_ms = 0; enabled_ns() == before_ns; ++waited_ms) {
    if (waited_ms == kLongestTickMs) return false;
    ::usleep(1000);
  }
  return true;
}

uint64_t CpuWatch::enabled_ns() const {
  struct {
    uint64_t count, enabled_ns;
  } values{};
  return ::read(event_.get(), &values, sizeof values) == sizeof values ? values.enabled_ns : 0;
}

}  // namespace flame::agent::perf
