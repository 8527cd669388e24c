#include "agent/record/stacks/stack_completion.h"

#include <algorithm>

#include "agent/os/system.h"
#include "agent/perf/ring_size.h"
#include "common/base/error.h"
#include "common/options/stack_copy.h"

namespace flame::agent::stacks {
namespace {

// Ten seconds of one busy CPU at the default rate. It doubles each time that it proves too few,
// since the truncated stacks that reveal this are lost.
constexpr uint64_t kEnoughWholeAtFirst = 1000;
// At a higher rate, two switches a sample could swamp a slow board.
constexpr uint64_t kShortestCheapPeriodNs = 4 * base::kNsPerMs;
// For the callees of the deepest frame that has been seen.
constexpr uint64_t kHeadroomBytes = 4096;

uint64_t reach_bytes(const wire::StartRecording& request, const perf::EventPlan& plan) {
  if (plan.has_user_chain()) return 0;
  return request.stack_copy_bytes() != 0 ? plan.base.sample_stack_user
                                         : OuterStackReader::kFurthestBytes;
}

// Such an event can be reopened on each CPU at once.
bool samples_one_clock(const perf::EventPlan& plan) {
  const perf::EventSource& source = plan.sources.front();
  const auto is_coarse = [](const output::Notice& notice) { return notice.code == "coarse-timer"; };
  return plan.sources.size() == 1 && source.is_cpu_wide && source.spec().is_clock() &&
         std::ranges::none_of(plan.notices, is_coarse);
}

}  // namespace

StackCompletion::StackCompletion(const wire::StartRecording& request, perf::EventPlan& plan,
                                 perf::EventSet& events,
                                 std::function<bool(uint32_t pid)> is_target)
    : plan_(plan), events_(events), enough_whole_(kEnoughWholeAtFirst) {
  const uint64_t reach = reach_bytes(request, plan);
  may_enlarge_ = reach == OuterStackReader::kFurthestBytes && samples_one_clock(plan);
  const StackCompleter::Context context{[&events](uint64_t id) { return events.source_of(id); },
                                        std::move(is_target), reach};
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

// Waking a helper for every sample costs far more than room in the ring for the few that need it.
bool StackCompletion::enlarge_copies(const StackCompleter::Counts& counts) {
  if (!may_enlarge_ || counts.needed_bytes == 0 ||
      counts.needed_bytes > options::kMaxStackCopyBytes - kHeadroomBytes ||
      4 * counts.overlong_copies > counts.samples + counts.non_target_samples) {
    return false;
  }
  uint32_t& bytes = plan_.sources.front().attr.sample_stack_user;
  if (counts.needed_bytes <= bytes) return false;
  perf::EventPlan larger = plan_;
  larger.sources.front().attr.sample_stack_user = (counts.needed_bytes + kHeadroomBytes) / 8 * 8;
  if (!perf::is_ample_ring(larger, events_.ring_bytes())) return false;
  bytes = larger.sources.front().attr.sample_stack_user;
  try {
    events_.open_cpu_wide();
  } catch (const base::Error&) {
    may_enlarge_ = false;  // Out of descriptors, say. The old events go on.
  }
  signal_new_events();
  return may_enlarge_;
}

void StackCompletion::tick() {
  StackCompleter::Counts all;
  for (const auto& completer : completers_) {
    const StackCompleter::Counts counts = completer->take_counts();
    all.samples += counts.samples;
    all.non_target_samples += counts.non_target_samples;
    all.short_stacks += counts.short_stacks + (is_cheap_ ? counts.empty_stacks : 0);
    all.empty_stacks += counts.empty_stacks;
    all.needed_bytes = std::max(all.needed_bytes, counts.needed_bytes);
    all.overlong_copies += counts.overlong_copies;
  }
  if (enlarge_copies(all)) all.short_stacks = is_cheap_ ? all.empty_stacks : 0;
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
