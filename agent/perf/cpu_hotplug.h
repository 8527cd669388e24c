#pragma once

#include <vector>

#include "agent/perf/event_choice.h"

namespace flame::agent::perf {

// Per-thread events can be opened for an offline CPU, and survive hotplug. CPU-wide events do not:
// the kernel silently disables them for good when their CPU goes offline.

// Adds the offline CPUs to the plan, unless -C chose the CPUs. Returns online and offline CPUs.
std::vector<uint32_t> plan_for_offline_cpus(const wire::StartRecording& request,
                                            const std::vector<uint32_t>& online, EventPlan& plan,
                                            PerfKernel& kernel);

// Detects that a CPU went offline, which disables the CPU-wide events opened after this watch.
class CpuWatch {
 public:
  // Throws Error, but not because the CPU is offline.
  CpuWatch(uint32_t cpu, PerfKernel& kernel);

  // False if the CPU has been offline at any moment since this was made.
  bool is_alive() const;

 private:
  uint64_t enabled_ns() const;

  base::UniqueFd event_;
};

}  // namespace flame::agent::perf
