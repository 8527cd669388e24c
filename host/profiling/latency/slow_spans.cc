#include "host/profiling/latency/slow_spans.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "host/profiling/model/filter.h"
#include "host/support/text.h"

namespace flame::host::latency {
namespace {

constexpr uint64_t kSmallestPartOfSpan = 4;

// A profile keeps its filters only as their account.
bool has_only_slow_spans(const model::Profile& profile) {
  return std::ranges::any_of(profile.warnings, [](const model::Warning& warning) {
    return warning.code == model::kFilteredCode &&
           warning.text.find(" --slower-than ") != support::kAbsent;
  });
}

uint64_t middle_ns(const model::Wait* wait) {
  return wait->start_ns + wait->duration_ns / 2;
}

}  // namespace

SlowSpans::SlowSpans(const WaitIndex& index) : are_chosen_(has_only_slow_spans(index.profile())) {
  if (!are_chosen_) return;
  // The filter also keeps the spans that are nested in those it chose.
  std::vector<uint64_t> covered_ns(index.task_count());
  for (const model::Span& span : index.profile().spans) {
    uint64_t& end_ns = covered_ns[index.task_of(span.thread)];
    if (span.start_ns < end_ns) continue;
    end_ns = span.end_ns();
    add(index, span);
  }
}

void SlowSpans::add(const WaitIndex& index, const model::Span& span) {
  // Sleeps at one place and with one waker are added up. Other waits each have a cause to tell.
  using Key = std::tuple<uint32_t, std::optional<model::Waker::Kind>, model::ThreadId, ptrdiff_t>;
  std::map<Key, std::vector<const model::Wait*>> groups;
  const std::span<const model::Wait* const> waits = index.waits_of(index.task_of(span.thread));
  auto at = std::ranges::lower_bound(waits, span.start_ns, {}, &model::Wait::start_ns);
  if (at != waits.begin()) --at;
  for (; at != waits.end() && (*at)->start_ns < span.end_ns(); ++at) {
    const model::Wait& wait = **at;
    if (wait.has_rough_start || !index.passes_filters(wait) || middle_ns(&wait) < span.start_ns ||
        middle_ns(&wait) >= span.end_ns()) {
      continue;
    }
    const std::optional<model::Waker>& waker = index.cause_of(wait).waker;
    const uint32_t place = index.own_place(wait).id;
    const bool is_alone = wait.state != model::ThreadState::kSleeping || place == 0;
    groups[{place, waker ? std::optional(waker->kind) : std::nullopt, waker ? waker->thread : 0,
            is_alone ? at - waits.begin() : -1}]
        .push_back(&wait);
  }
  for (const auto& [key, group] : groups) {
    Delay delay{.sleeps = group.size()};
    for (const model::Wait* wait : group) delay.ns += wait->duration_ns;
    if (delay.ns < span.duration_ns / kSmallestPartOfSpan) continue;
    for (const model::Wait* wait : group) delays_[wait] = std::nullopt;
    delays_[group.front()] = delay;
  }
}

std::optional<Delay> SlowSpans::delay_in(const model::Wait& wait,
                                         std::optional<Delay> by_habit) const {
  std::optional<Delay> delay = by_habit;
  if (const auto found = delays_.find(&wait); found != delays_.end()) {
    const std::optional<Delay>& whole = found->second;
    // What is usual is worth telling only if the excess is most of it.
    if (!whole || whole->sleeps > 1 || !delay || delay->ns < whole->ns / 2) delay = whole;
  }
  // The spans are the deadline, so the thread's period does not matter.
  if (delay && are_chosen_) delay->weight = static_cast<double>(delay->ns);
  return delay;
}

}  // namespace flame::host::latency
