#include "agent/target/cpu_times.h"

#include <algorithm>

#include "agent/os/cpu_ticks.h"
#include "agent/os/system.h"
#include "agent/target/processes.h"

namespace flame::agent::target {
namespace {

bool add_process_times(pid_t pid, CpuTimes& times) {
  const ProcStat stat(proc_path(pid, "stat"));
  if (stat.state == 0) return false;
  times.user_ns += ticks_to_ns(stat.sum(ProcStat::kUserTicks, ProcStat::kChildUserTicks));
  times.system_ns += ticks_to_ns(stat.sum(ProcStat::kSystemTicks, ProcStat::kChildSystemTicks));
  ++times.processes;
  return true;
}

}  // namespace

CpuTimes system_times(const std::vector<uint32_t>& cpus) {
  CpuTimes times;
  os::for_each_line("/proc/stat", [&](std::string_view line) {
    const std::optional<os::CpuTicks> ticks = os::parse_cpu_ticks(line);
    if (!ticks || (!cpus.empty() && std::ranges::count(cpus, ticks->cpu) == 0)) return;
    ++times.cpus;
    times.user_ns += ticks_to_ns(ticks->user);
    times.system_ns += ticks_to_ns(ticks->system + ticks->interrupts);
    times.absent_ns += ticks_to_ns(ticks->idle + ticks->stolen);
  });
  return times;
}

std::optional<CpuTimes> family_times(const std::vector<pid_t>& roots,
                                     const PidFilter& may_descend) {
  CpuTimes times;
  for (const pid_t pid : roots) {
    if (!add_process_times(pid, times)) return std::nullopt;
  }
  for (const pid_t pid : descendants_of(roots, may_descend)) add_process_times(pid, times);
  return times;
}

}  // namespace flame::agent::target
