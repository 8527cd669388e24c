#include "agent/record/unbiased_sampling.h"

#include "agent/os/system.h"
#include "agent/perf/ring.h"

namespace flame::agent::record {
namespace {

// An ordinary user's ring may hold only 15 samples, which rules out much more.
constexpr uint64_t kFastPeriodNs = 1'003'820;
constexpr int64_t kFastRateHz = base::kNsPerSecond / kFastPeriodNs;
// Out of step with the default rate, or it could fall due in the agent's work after each sample.
constexpr uint64_t kInterruptTimerPeriodNs = 10'993'127;

void add_fast_twin(const perf::EventSource& source, perf::EventPlan& plan,
                   perf::PerfKernel& kernel) {
  const bool is_throttled =
      kernel.setting("perf_event_max_sample_rate").value_or(INT64_MAX) < 2 * kFastRateHz;
  const bool has_no_timer =
      source.spec().is_clock() && kernel.timer_resolution_ns() > kFastPeriodNs / 2;
  if (source.period_ns < 2 * kFastPeriodNs || is_throttled || has_no_timer) return;
  if (source.attr.sample_stack_user == 0) return;  // Its samples are thinned with their stacks.
  perf::EventSource fast = source;
  fast.attr.sample_period =
      static_cast<uint64_t>(static_cast<double>(source.attr.sample_period) * kFastPeriodNs /
                            static_cast<double>(source.period_ns));
  fast.period_ns = kFastPeriodNs;
  fast.worth = kFastPeriodNs / static_cast<double>(source.period_ns);
  fast.pace = perf::EventSource::Pace::kFast;
  plan.sources.front().pace = perf::EventSource::Pace::kSlow;
  plan.sources.push_back(fast);
}

// The lateness of a clock's samples shows how long interrupts were off. Cycles cannot show this.
void add_interrupt_timer(perf::EventPlan& plan, pid_t scope) {
  perf::EventSource timer{.attr = plan.base, .cpus = plan.cpus, .is_cpu_wide = true};
  timer.attr.sample_type = perf::kCommonSampleFields;
  timer.attr.sample_regs_user = 0;
  timer.attr.sample_stack_user = 0;
  timer.attr.exclude_idle = scope != perf::kEveryThread;
  timer.attr.sample_period = timer.period_ns = kInterruptTimerPeriodNs;
  timer.only_times_interrupts = true;
  plan.sources.push_back(timer);
}

}  // namespace

void sample_without_bias(perf::EventPlan& plan, pid_t scope, perf::PerfKernel& kernel) {
  const bool is_whole_system = scope == perf::kEveryThread;
  const bool may_sample_cpus =
      is_whole_system || kernel.try_open(plan.base, perf::kEveryThread, plan.cpus.front()) == 0;
  for (perf::EventSource& source : plan.sources) {
    // Faults and tracepoints are counted one by one, and other processes' could come in storms.
    source.is_cpu_wide = is_whole_system || (may_sample_cpus && !source.spec().is_discrete());
    plan.follows_every_process |= source.is_cpu_wide;
    // Most PMUs refuse this bit.
    source.attr.exclude_idle = source.is_cpu_wide && !is_whole_system && source.spec().is_clock();
  }
  const perf::EventSource first = plan.sources.front();
  if (!first.measures_cpu_time()) return;
  if (!first.is_cpu_wide) return add_fast_twin(first, plan, kernel);
  if (!first.spec().is_clock() && !first.attr.exclude_kernel) add_interrupt_timer(plan, scope);
}

}  // namespace flame::agent::record
