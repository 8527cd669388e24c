#include "agent/record/off_cpu/scheduler_access.h"

#include <unistd.h>

#include "agent/record/off_cpu/proc_thread_state.h"
#include "agent/record/off_cpu/wakers.h"
#include "common/base/error.h"

namespace flame::agent::off_cpu {
namespace {

// Throws Error with the reason and its remedy.
void add_tracepoints(const perf::EventPlan& plan, perf::PerfKernel& kernel,
                     SchedulerAccess& access) {
  const std::vector<std::string> formats =
      kernel.tracepoint_formats({"sched/sched_waking", "sched/sched_migrate_task"});
  if (!access.knows_idle_task) {
    throw base::Error("the agent is in a container; run it on the board itself");
  }
  const SchedTracepoints tracepoints(formats.at(0), formats.at(1));
  for (const Wakers::Attr which : {Wakers::kByInterrupt, Wakers::kMigration}) {
    perf_event_attr attr = Wakers::attr(which, tracepoints, plan.base);
    attr.disabled = 1;
    access.first_events.push_back(
        perf::open_perf_event(attr, perf::kEveryThread, plan.cpus.front()));
    if (!access.sees_every_switch || plan.base.exclude_kernel ||
        kernel.try_open(attr, perf::kEveryThread, plan.cpus.front()) != 0) {
      throw base::Error("the scheduler's tracepoints are not permitted; run flameagent as root");
    }
  }
  access.tracepoints = tracepoints;
}

}  // namespace

SchedulerAccess find_scheduler_access(perf::EventPlan& plan, perf::PerfKernel& kernel) {
  SchedulerAccess access{.sees_every_switch = plan.follows_every_process,
                         .knows_idle_task = is_in_first_pid_namespace()};
  try {
    add_tracepoints(plan, kernel, access);
  } catch (const base::Error& error) {
    access.first_events.clear();
    const auto self = static_cast<uint32_t>(::getpid());
    access.reads_run_queue = read_run_queue_ns({self, self}).has_value();
    std::string text =
        "wakers are unknown, and a sleep includes the wait for a CPU that follows it: ";
    text += error.what();
    if (!access.reads_run_queue) {
      text += "; CONFIG_SCHEDSTATS=y alone would give each thread's total wait for a CPU";
    }
    if (!access.sees_every_switch) text += "; only root sees which other processes ran instead";
    plan.notices.push_back({"no-wakeups", text});
  }
  return access;
}

}  // namespace flame::agent::off_cpu
