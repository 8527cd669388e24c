#pragma once

#include <linux/perf_event.h>

#include <string_view>

#include "agent/perf/perf_kernel.h"

namespace flame::agent::uprobes {

// What needs uprobes, for the messages that say why it cannot have them.
struct Purpose {
  const char* flag;
  const char* offer;  // Ends each of them.
};

// `path` must outlive the opening of the event. Throws Error if the kernel has no uprobes.
perf_event_attr as_uprobe(perf_event_attr attr, const char* path, uint64_t file_offset,
                          const Purpose& purpose);

// Throws Error, with a remedy, unless this kernel lets the agent place uprobes safely.
void require_uprobes(perf::PerfKernel& kernel, const Purpose& purpose);
// The same for uprobes on returns and jumps, which the kernel must simulate.
void require_uprobes_on_returns(const Purpose& purpose);

// Whether a RISC-V kernel of this release is sure to have Linux commit 7d1d19a11cfb, the fix for
// CVE-2025-37822. Without it, a traced program may run a stale instruction in place of the one that
// the uprobe displaced.
bool flushes_xol_slots(std::string_view kernel_release);

}  // namespace flame::agent::uprobes
