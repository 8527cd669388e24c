#pragma once

#include <linux/perf_event.h>

#include <string>
#include <vector>

#include "agent/sampling/notice.h"
#include "agent/sampling/perf_kernel.h"
#include "proto/control.pb.h"

namespace flame {

// With frame pointers, enough stack for the host to repair the first links of the chain.
inline constexpr uint32_t kFramePointerStackBytes = 512;

// An event that this kernel is known to accept, with what was given up on the way.
struct EventPlan {
  std::string name;
  perf_event_attr attr{};
  std::vector<uint32_t> cpus;  // Where to sample.
  std::vector<Notice> notices;

  bool has_kernel_stacks() const { return attr.exclude_callchain_kernel == 0; }
  bool has_user_chain() const { return attr.exclude_callchain_user == 0; }
};

// `scope` is kEveryThread for the whole system, else kThisThread. Throws Error.
EventPlan choose_event(const wire::StartRecording& request, pid_t scope,
                       const std::vector<uint32_t>& online, PerfKernel& kernel);

}  // namespace flame
