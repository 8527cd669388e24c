#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "agent/target/processes.h"

namespace flame::agent::target {

struct CpuTimes {
  uint64_t user_ns = 0;
  uint64_t system_ns = 0;
  uint64_t absent_ns = 0;  // For CPUs: time idle, or stolen by a hypervisor.
  uint64_t cpus = 0;       // For CPUs: how many were read.
  uint64_t processes = 0;  // For a process tree: how many were read.
};

// These times advance in steps of the kernel's tick.

// The times of these CPUs, or of all if `cpus` is empty. Interrupts count as system time.
CpuTimes system_times(const std::vector<uint32_t>& cpus);
// The times of these processes and their descendants, running or reaped. Returns nothing if one of
// `roots` has exited.
std::optional<CpuTimes> family_times(const std::vector<pid_t>& roots,
                                     const PidFilter& may_descend = {});

}  // namespace flame::agent::target
