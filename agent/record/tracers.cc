#include "agent/record/tracers.h"

#include "agent/record/alloc/heap_method.h"
#include "agent/record/off_cpu/off_cpu_tracer.h"
#include "agent/record/spans/function_tracer.h"
#include "common/arch/arch.h"

namespace flame::agent::record {
namespace {

void add_to_plan(perf::Tracer& tracer, const perf::TracerContext& context) {
  perf::EventPlan& plan = context.plan;
  const std::vector<perf_event_attr> attrs = tracer.attrs();
  for (size_t i = 0; i < attrs.size(); ++i) {
    plan.sources.push_back({.attr = attrs[i],
                            .cpus = tracer.needs_every_cpu() ? context.cpus : plan.cpus,
                            .event = static_cast<uint32_t>(plan.events.size()),
                            .is_cpu_wide = tracer.is_cpu_wide() || tracer.watches_board(i) ||
                                           context.scope == perf::kEveryThread,
                            .is_expendable = tracer.is_expendable(i),
                            .is_on_demand = tracer.is_on_demand(i),
                            .watches_board = tracer.watches_board(i),
                            .tracer = &tracer,
                            .tracer_attr = i});
  }
  plan.events.push_back(tracer.describe());
}

// A RISC-V kernel warns, and may be set to panic, if a stack copy faults while it steps over a
// uprobe. Most copies end in a fault, so these stacks are left to the StackCompleter.
void take_no_copies_beside_uprobes(perf::EventPlan& plan) {
  if (!arch::kNative.warns_of_faults_under_uprobe || plan.has_user_chain()) return;
  for (perf::EventSource& source : plan.sources) {
    if (!source.measures_cpu_time()) continue;
    source.attr.sample_type &= ~uint64_t{PERF_SAMPLE_STACK_USER};
    source.attr.sample_stack_user = 0;
  }
}

}  // namespace

std::vector<std::unique_ptr<perf::Tracer>> make_tracers(const perf::TracerContext& context) {
  std::vector<std::unique_ptr<perf::Tracer>> tracers;
  // One line for each kind of tracer.
  if (context.request.has_alloc()) tracers.push_back(alloc::make_heap_tracer(context));
  if (context.request.has_spans()) tracers.push_back(spans::make_function_tracer(context));
  if (perf::uses_uprobes(context.request)) take_no_copies_beside_uprobes(context.plan);
  if (context.request.off_cpu()) tracers.push_back(off_cpu::make_off_cpu_tracer(context));

  for (const auto& tracer : tracers) add_to_plan(*tracer, context);
  return tracers;
}

}  // namespace flame::agent::record
