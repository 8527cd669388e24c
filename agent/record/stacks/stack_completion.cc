#include "agent/record/stacks/stack_completion.h"

#include <algorithm>

#include "agent/os/system.h"

namespace flame::agent::stacks {
namespace {

// Ten seconds of one busy CPU at the default rate. It doubles each time that it proves too few,
// since the truncated stacks that reveal this are lost.
constexpr uint64_t kEnoughWholeAtFirst = 1000;
// At a higher rate, two switches a sample could swamp a slow board.
constexpr uint64_t kShortestCheapPeriodNs = 4 * base::kNsPerMs;

uint64_t reach_bytes(const wire::StartRecording& request, const perf::EventPlan& plan) {
  if (plan.has_user_chain()) return 0;
  return request.stack_copy_bytes() != 0 ? plan.base.sample_stack_user
                                         : OuterStackReader::kFurthestBytes;
}

}  // namespace

StackCompletion::StackCompletion(const wire::StartRecording& request, const perf::EventPlan& plan,
                                 perf::EventSet& events,
                                 const std::function<bool(uint32_t)>& is_target)
    : events_(events), enough_whole_(kEnoughWholeAtFirst) {
  const StackCompleter::Context context{[&events](uint64_t id) { return events.source_of(id); },
                                        is_target, reach_bytes(request, plan)};
  for (perf::Ring& ring : events.sample_rings()) {
    const uint32_t cpu = events.cpu_of(completers_.size());
    ring.inspect_with(
        *completers_.emplace_back(std::make_unique<StackCompleter>(ring, cpu, context)));
  }
  // Where switches are recorded, the agent should add none until it must.
  const auto sees_switches = [](const perf::EventSource& source) {
    return source.attr.context_switch ||
           events::happens_in_kernel(source.attr.type, source.attr.config);
  };
  const perf::EventSource& first = plan.sources.front();
  is_cheap_ = first.period_ns >= kShortestCheapPeriodNs &&
              std::ranges::none_of(plan.sources, sees_switches);
  is_signalling_ = context.reach_bytes != 0 && (is_cheap_ || first.attr.sample_stack_user == 0);
}

void StackCompletion::signal_new_events() {
  std::vector<std::vector<int>> by_ring(completers_.size());
  for (const perf::EventSet::OpenEvent& event : events_.open_events()) {
    if (event.source != nullptr && event.source->measures_cpu_time())
      by_ring[event.ring].push_back(event.fd.get());
  }
  for (size_t ring = 0; ring < by_ring.size(); ++ring)
    completers_[ring]->set_signals(by_ring[ring], is_signalling_);
}

void StackCompletion::tick() {
  StackCompleter::Counts all;
  for (const auto& completer : completers_) {
    const StackCompleter::Counts counts = completer->take_counts();
    all.samples += counts.samples;
    all.non_target_samples += counts.non_target_samples;
    all.short_stacks += counts.short_stacks + (is_cheap_ ? counts.empty_stacks : 0);
  }
  // Other processes' samples wake the helpers too, and count until the target has a short stack.
  has_had_short_stacks_ |= all.short_stacks != 0;
  if (!has_had_short_stacks_) all.samples += all.non_target_samples;
  whole_in_a_row_ = all.short_stacks != 0 ? 0 : whole_in_a_row_ + all.samples;
  const bool is_needed = is_signalling_ ? whole_in_a_row_ < enough_whole_ : all.short_stacks != 0;
  if (std::exchange(is_signalling_, is_needed) == is_needed) return;
  if (is_needed) enough_whole_ *= 2;
  signal_new_events();
}

}  // namespace flame::agent::stacks
