#include "agent/bench/resources.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>

#include "agent/os/cpu_ticks.h"
#include "agent/os/system.h"
#include "common/base/error.h"
#include "common/base/memory_room.h"
#include "common/base/strings.h"

namespace flame::agent::bench {
namespace {

// For the agent's own threads and buffers, and the page tables of what a probe maps.
constexpr uint64_t kReservedBytes = 4 << 20;

}  // namespace

std::vector<uint32_t> allowed_cpus() {
  cpu_set_t set;
  if (::sched_getaffinity(0, sizeof set, &set) != 0) {
    throw base::errno_error("cannot tell which CPUs the agent may use");
  }
  std::vector<uint32_t> cpus;
  for (uint32_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

void pin_this_thread(uint32_t cpu) {
  confine_this_thread({cpu});
}

void confine_this_thread(const std::vector<uint32_t>& cpus) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const uint32_t cpu : cpus) CPU_SET(cpu, &set);
  if (::sched_setaffinity(0, sizeof set, &set) != 0) {
    throw base::Error("cannot run on " + base::describe_cpus(cpus) +
                      ": offline, or outside the agent's cpuset");
  }
}

uint64_t probe_memory_budget_bytes(const std::string& root) {
  const uint64_t room =
      std::min(os::available_memory_bytes(root), base::memory_room(root).available_bytes);
  return (room - std::min(room, kReservedBytes)) / 2;
}

std::optional<double> idle_seconds(const std::vector<uint32_t>& cpus, const std::string& root) {
  uint64_t ticks = 0;
  size_t found = 0;
  os::for_each_line(root + "/proc/stat", [&](std::string_view line) {
    const std::optional<os::CpuTicks> times = os::parse_cpu_ticks(line);
    if (!times || std::ranges::count(cpus, times->cpu) == 0) return;
    ++found;
    ticks += times->idle;
  });
  if (found != cpus.size()) return std::nullopt;
  return static_cast<double>(ticks) / ::sysconf(_SC_CLK_TCK);
}

}  // namespace flame::agent::bench
