#include "host/profiling/latency/ranking.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "host/profiling/latency/slow_spans.h"

namespace flame::host::latency {
namespace {

constexpr uint64_t kShortestDelayNs = 100 * base::kNsPerUs;
// For each cause above it that delayed the same thread in the same way, or has the same culprit.
constexpr double kSameVictimDiscount = 4;
constexpr double kSameCulpritDiscount = 2;

// Threads go by name here, so that a pool of workers has one cause and not one each.
struct CauseKey {
  // The thread, whether it waited for a CPU, and otherwise in which function.
  std::tuple<model::StringId, bool, model::StringId> victim;
  model::StringId culprit = model::kEmptyString;
  std::optional<model::Waker::Kind> waker;
  model::StringId waker_function = model::kEmptyString;

  auto tied() const { return std::tie(victim, culprit, waker, waker_function); }
  bool operator<(const CauseKey& other) const { return tied() < other.tied(); }
};

CauseKey key_of(const WaitIndex& index, const model::Wait& wait, const Delay& delay) {
  const std::vector<model::Thread>& threads = index.profile().threads;
  const model::WaitCause& cause = index.cause_of(wait);
  const bool is_for_cpu = wait.state != model::ThreadState::kSleeping || delay.is_behind_another;
  CauseKey key{.victim = {threads[wait.thread].name, is_for_cpu,
                          is_for_cpu ? model::kEmptyString : index.own_place(wait).function}};
  if (is_for_cpu && !cause.ran_instead.empty()) {
    if (const auto other = cause.ran_instead.front().thread) key.culprit = threads[*other].name;
  } else if (cause.waker) {
    key.waker = cause.waker->kind;
    if (cause.waker->kind != model::Waker::Kind::kThread) return key;
    key.culprit = threads[cause.waker->thread].name;
    const Place& place = index.places().of(cause.waker->stack);
    if (!place.is_kernel_only) key.waker_function = place.function;
  }
  return key;
}

struct Delayed {
  const model::Wait* wait = nullptr;
  Delay delay;
};

struct Cause {
  CauseKey key;
  RankedWait worst;
  double weight = 0;
};

// Moves the worst of `waits` out of it.
Cause take_worst(const CauseKey& key, std::vector<Delayed>& waits) {
  const auto worst = std::ranges::max_element(
      waits, {}, [](const Delayed& one) { return std::pair(one.delay.weight, one.delay.ns); });
  const uint64_t times = std::ranges::count_if(
      waits, [&](const Delayed& one) { return one.delay.ns >= worst->delay.ns / 2; });
  Cause cause{key, {worst->wait, worst->delay, times}, worst->delay.weight};
  waits.erase(worst);
  return cause;
}

void put_in_order(std::vector<Cause>& causes) {
  std::ranges::stable_sort(causes, std::greater{}, &Cause::weight);
  std::map<decltype(CauseKey::victim), int> victims;
  std::map<model::StringId, int> culprits;
  for (Cause& cause : causes) {
    cause.weight /= std::pow(kSameVictimDiscount, victims[cause.key.victim]++);
    if (cause.key.culprit == model::kEmptyString) continue;
    cause.weight /= std::pow(kSameCulpritDiscount, culprits[cause.key.culprit]++);
  }
  std::ranges::stable_sort(causes, std::greater{}, &Cause::weight);
}

// Leaves the `count` items with the largest sizes, in that order.
template <typename Item, typename Size>
void keep_largest(std::vector<Item>& items, size_t count, const Size& size) {
  count = std::min(count, items.size());
  std::ranges::partial_sort(items, items.begin() + count, std::greater{}, size);
  items.resize(count);
}

}  // namespace

Ranking rank_waits(const WaitIndex& index, size_t most) {
  std::map<CauseKey, std::vector<Delayed>> by_cause;
  std::vector<const model::Wait*> ordinary;
  const SlowSpans slow_spans(index);
  for (uint32_t task = 0; task < index.task_count(); ++task) {
    const Habits habits(index, task);
    for (const model::Wait* wait : index.waits_of(task)) {
      if (wait->has_rough_start || !index.passes_filters(*wait)) continue;
      const std::optional<Delay> delay = slow_spans.delay_in(*wait, habits.delay_in(*wait));
      if (delay && (delay->ns >= kShortestDelayNs || slow_spans.holds_up_one(*wait))) {
        by_cause[key_of(index, *wait, *delay)].push_back({wait, *delay});
      } else {
        ordinary.push_back(wait);
      }
    }
  }

  std::vector<Cause> causes;
  std::vector<Delayed> repeats;
  for (auto& [key, waits] : by_cause) {
    causes.push_back(take_worst(key, waits));
    repeats.insert(repeats.end(), waits.begin(), waits.end());
    waits = std::vector<Delayed>();
  }
  put_in_order(causes);

  Ranking ranking{.causes = causes.size()};
  causes.resize(std::min(causes.size(), most));
  for (const Cause& cause : causes) ranking.waits.push_back(cause.worst);
  keep_largest(repeats, most - ranking.waits.size(),
               [](const Delayed& one) { return std::pair(one.delay.weight, ~one.wait->start_ns); });
  for (const Delayed& one : repeats) ranking.waits.push_back({one.wait, one.delay});
  keep_largest(ordinary, most - ranking.waits.size(), [](const model::Wait* wait) {
    return std::pair(wait->duration_ns, ~wait->start_ns);
  });
  for (const model::Wait* wait : ordinary) ranking.waits.push_back({wait});
  return ranking;
}

}  // namespace flame::host::latency
