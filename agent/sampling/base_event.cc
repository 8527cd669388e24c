#include "agent/sampling/base_event.h"

#include <algorithm>
#include <ctime>

#include "agent/sampling/refusals.h"
#include "agent/sampling/ring.h"
#include "agent/support/system.h"
#include "common/arch/arch.h"
#include "proto/error.h"
#include "proto/recording_options.h"

namespace flame {
namespace {

constexpr uint64_t kFormatLost = 1U << 4;  // PERF_FORMAT_LOST, which headers before 6.0 lack.

uint32_t stack_copy_bytes(const wire::StartRecording& request) {
  if (request.call_graph() == wire::CALL_GRAPH_FRAME_POINTER) return kFramePointerStackBytes;
  if (request.stack_copy_bytes() == 0) return kDefaultStackCopyBytes;
  return (std::min(request.stack_copy_bytes(), kMaxStackCopyBytes) + 7) / 8 * 8;
}

// cpu-clock, with everything that a recent kernel grants to root.
perf_event_attr fullest_attr(const wire::StartRecording& request) {
  perf_event_attr attr{};
  attr.size = sizeof attr;
  attr.type = PERF_TYPE_SOFTWARE;
  attr.config = PERF_COUNT_SW_CPU_CLOCK;
  attr.sample_type =
      kCommonSampleFields | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  attr.sample_id_all = 1;
  attr.use_clockid = 1;
  attr.clockid = CLOCK_MONOTONIC;
  attr.read_format = kFormatLost;
  attr.sample_regs_user = kNative.sampled_mask;
  attr.sample_stack_user = stack_copy_bytes(request);
  attr.exclude_callchain_user = request.call_graph() != wire::CALL_GRAPH_FRAME_POINTER;
  attr.sample_period = 1;
  return attr;
}

bool step_down(int code, EventPlan& plan, PerfKernel& kernel) {
  perf_event_attr& attr = plan.base;
  if ((code == EACCES || code == EPERM) && !attr.exclude_kernel) {
    exclude_kernel(attr);
    plan.notices.push_back(
        {"no-kernel-stacks", "time in the kernel is left out: " + paranoid_advice(1, kernel)});
    return true;
  }
  if (code == EINVAL && attr.read_format != 0) {
    attr.read_format = 0;
    return true;
  }
  if ((code == EINVAL || code == ENOSYS) && attr.sample_regs_user != 0) {
    attr.sample_type &= ~uint64_t{PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER};
    attr.sample_regs_user = 0;
    attr.sample_stack_user = 0;
    attr.exclude_callchain_user = 0;
    plan.notices.push_back({"no-stack-copies",
                            "this kernel cannot copy user stacks (CONFIG_HAVE_PERF_REGS), so "
                            "callers come from frame pointers; build with "
                            "-fno-omit-frame-pointer"});
    return true;
  }
  return false;
}

// The kernel stamps records with the board's own clock, whatever the agent's namespace adds.
void require_unshifted_clock() {
  const std::string line = read_first_line("/proc/self/timens_offsets");
  if (line.find_first_of("123456789") == std::string::npos) return;
  throw Error("flameagent is in a time namespace with a shifted clock; run it outside that");
}

}  // namespace

void exclude_kernel(perf_event_attr& attr) {
  attr.exclude_kernel = 1;
  attr.exclude_callchain_kernel = 1;
}

// Features are tested on cpu-clock, which every kernel has, so that a PMU's refusal is never
// mistaken for an old kernel's.
void choose_base_event(const wire::StartRecording& request, pid_t scope, PerfKernel& kernel,
                       EventPlan& plan) {
  require_unshifted_clock();
  plan.base = fullest_attr(request);
  while (const int code = kernel.try_open(plan.base, scope, plan.cpus.front())) {
    if (!step_down(code, plan, kernel)) throw Error(explain_refusal(code, scope, kernel));
  }
}

}  // namespace flame
