#include "agent/target/cpu_times.h"

#include <algorithm>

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
    const std::string_view label = os::take_word(line);
    if (!label.starts_with("cpu")) return;
    const auto cpu = base::parse_number<uint32_t>(label.substr(3));
    if (!cpu || (!cpus.empty() && std::ranges::count(cpus, *cpu) == 0)) return;
    // user, nice, system, idle, iowait, irq, softirq, steal
    for (uint64_t* sum : {&times.user_ns, &times.user_ns, &times.system_ns, &times.absent_ns,
                          &times.absent_ns, &times.system_ns, &times.system_ns, &times.absent_ns}) {
      *sum += ticks_to_ns(base::parse_number<uint64_t>(os::take_word(line)).value_or(0));
    }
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
