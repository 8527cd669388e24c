#include "host/profiling/latency/habits.h"

#include <algorithm>
#include <map>
#include <utility>

#include "host/profiling/latency/distribution.h"

namespace flame::host::latency {
namespace {

constexpr uint64_t kFewestForHabit = 5;
constexpr uint64_t kLongestPeriodNs = base::kNsPerSecond;
// A faster rhythm is that of a thread which works as fast as it can.
constexpr uint64_t kShortestTickNs = 150 * base::kNsPerUs;
// For a thread that keeps to no clock, and so is less likely to have a deadline.
constexpr double kNoDeadlineDiscount = 8;
// So that a thread which waits for the sleeper comes first: its line tells of both.
constexpr double kChosenSleepWeight = 0.75;

// For an idle thread's long sleep, or a delay in a thread's start-up: below any that could matter.
double idle_weight(double weight) {
  return std::min<double>(weight / 100, 50 * base::kNsPerUs);
}

bool is_ended_by_timer(const model::WaitCause& cause) {
  return cause.waker && cause.waker->kind == model::Waker::Kind::kTimer;
}

}  // namespace

Habits::Habits(const WaitIndex& index, uint32_t task) : index_(index) {
  Distribution all;
  uint64_t timed_ns = 0;
  std::map<uint32_t, Distribution> by_place;
  std::span<const model::Wait* const> waits = index.waits_of(task);
  settled_ns_ = index.program_start_ns(task);
  waits = {std::ranges::lower_bound(waits, settled_ns_, {}, &model::Wait::start_ns), waits.end()};
  for (const model::Wait* wait : waits) {
    if (wait->state != model::ThreadState::kSleeping || wait->is_partial) continue;
    all.add(wait->duration_ns, wait->count);
    const Place& place = index.places().of(wait->stack);
    if (place.awaited == Awaited::kTime) timed_ns += wait->duration_ns;
    if (place.id != 0) by_place[place.id].add(wait->duration_ns, wait->count);
  }

  const auto describe = [](const Distribution& lengths, Sleeps& sleeps) {
    sleeps.count = lengths.count();
    sleeps.median_ns = lengths.percentile_ns(50);
    const uint64_t middle_ns = lengths.median_by_time_ns();
    const Distribution near = lengths.between(middle_ns - middle_ns / 4, middle_ns + middle_ns / 4);
    if (near.count() < kFewestForHabit || near.total_ns() < lengths.total_ns() / 2) return;
    const uint64_t upper_ns = near.percentile_ns(75);
    const uint64_t spread_ns = upper_ns - near.percentile_ns(25);
    sleeps.rhythm = {near.percentile_ns(50), upper_ns + std::max(3 * spread_ns, middle_ns / 10)};
  };
  describe(all, all_);
  uint64_t most_ns = 0;
  for (const auto& [place, lengths] : by_place) {
    describe(lengths, by_place_[place]);
    if (lengths.total_ns() <= most_ns) continue;
    most_ns = lengths.total_ns();
    resting_place_ = place;
    rests_ = by_place_[place];
  }
  const auto is_tick = [](const Sleeps& sleeps) {
    return sleeps.rhythm && sleeps.rhythm->usual_ns >= kShortestTickNs;
  };
  keeps_time_ = is_tick(all_) || is_tick(rests_) || timed_ns > all.total_ns() / 2;

  const auto first_ordinary = std::ranges::find_if(waits, [&](const model::Wait* wait) {
    const uint64_t ns = wait->duration_ns / wait->count;
    return wait->state == model::ThreadState::kSleeping &&
           (wait->is_partial || (ns >= all_.median_ns / 2 && ns / 2 <= all.median_by_time_ns()));
  });
  if (all_.count >= kFewestForHabit && first_ordinary != waits.end())
    settled_ns_ = (*first_ordinary)->start_ns;

  // A thread that hardly sleeps has no deadline that we can see.
  const uint64_t elapsed_ns = waits.empty() ? 0 : waits.back()->end_ns() - waits.front()->start_ns;
  period_ns_ = all.count() < kFewestForHabit
                   ? kLongestPeriodNs
                   : std::max(all.median_by_time_ns(), elapsed_ns / all.count());
  period_ns_ = std::clamp<uint64_t>(period_ns_, 1, kLongestPeriodNs);
  if (is_tick(rests_)) find_interruptions(waits);
}

// The thread asked for the time, or for another task's end.
bool Habits::is_chosen(const model::Wait& wait) const {
  return index_.own_place(wait).awaited == Awaited::kTime ||
         is_ended_by_timer(index_.cause_of(wait));
}

void Habits::find_interruptions(std::span<const model::Wait* const> waits) {
  struct Elsewhere {
    std::vector<std::vector<const model::Wait*>> runs;  // Of retries, or of one sleep.
    uint64_t sleeps = 0;
  };
  std::map<uint32_t, Elsewhere> by_place;
  std::vector<uint64_t> stackless_ns;
  const Rhythm rhythm = rests_.rhythm.value_or(Rhythm{});
  const model::Wait* last_rest = nullptr;
  const model::Wait* retried = nullptr;  // The sleep before, if only time ended it.
  for (const model::Wait* wait : waits) {
    if (wait->state != model::ThreadState::kSleeping) continue;
    const model::Wait* previous = std::exchange(retried, nullptr);
    if (index_.places().of(wait->stack).id == resting_place_) {
      last_rest = wait;
      continue;
    }
    if (index_.places().of(wait->stack).id == 0) stackless_ns.push_back(wait->duration_ns);
    const Place& place = index_.own_place(*wait);
    if (!last_rest || place.id == 0 || wait->has_rough_start || wait->is_partial ||
        !is_chosen(*wait) || index_.is_for_lock(*wait)) {
      continue;
    }
    // The usual sleep by another path, as when an interpreter has optimized the call.
    if (place.function == index_.places().of(last_rest->stack).function &&
        wait->duration_ns <= rhythm.longest_usual_ns) {
      continue;
    }
    Elsewhere& elsewhere = by_place[place.id];
    ++elsewhere.sleeps;
    const model::WaitCause& cause = index_.cause_of(*wait);
    if (!cause.waker || is_ended_by_timer(cause)) retried = wait;
    const bool is_retry = retried && previous && index_.own_place(*previous).id == place.id &&
                          wait->start_ns < previous->end_ns() + rhythm.usual_ns / 2;
    (is_retry ? elsewhere.runs.back() : elsewhere.runs.emplace_back()).push_back(wait);
  }

  std::ranges::sort(stackless_ns);
  for (const auto& [place, elsewhere] : by_place) {
    // Where few stacks are taken, a sleep of every round must not seem rare.
    const Sleeps& alike = by_place_.at(place);
    uint64_t rounds = elsewhere.runs.size() + alike.count - elsewhere.sleeps;
    rounds += std::ranges::upper_bound(stackless_ns, alike.median_ns + alike.median_ns / 4) -
              std::ranges::lower_bound(stackless_ns, alike.median_ns - alike.median_ns / 4);
    // It is part of most rounds, or it comes only after the loop has ended.
    if (rounds >= rests_.count / 2 || elsewhere.runs[0][0]->start_ns > last_rest->start_ns)
      continue;
    for (const std::vector<const model::Wait*>& run : elsewhere.runs) {
      Delay delay{.sleeps = run.size()};
      for (const model::Wait* wait : run) {
        delay.ns += wait->duration_ns;
        interruptions_[wait] = std::nullopt;
      }
      delay.weight = kChosenSleepWeight * weight_of(delay.ns, run.front()->start_ns);
      const auto shown = std::ranges::find_if(
          run, [&](const model::Wait* wait) { return index_.passes_filters(*wait); });
      if (shown != run.end()) interruptions_[*shown] = delay;
    }
  }
}

// 15 ms is a missed deadline for a 10 ms loop, and nothing to a thread that wakes twice a second.
double Habits::weight_of(uint64_t delay_ns, uint64_t start_ns) const {
  const auto ns = static_cast<double>(delay_ns);
  double weight = ns * std::min(1.0, ns / static_cast<double>(period_ns_));
  if (!keeps_time_) weight /= kNoDeadlineDiscount;
  return start_ns < settled_ns_ ? idle_weight(weight) : weight;
}

Delay Habits::beyond(const model::Wait& wait, uint64_t usual_ns) const {
  const uint64_t ns = wait.duration_ns - usual_ns;
  return {ns, usual_ns, weight_of(ns, wait.start_ns)};
}

// Of a sleep in the middle of the thread's work. One that is part of every round counts only if it
// is much longer than the others.
std::optional<Delay> Habits::delay_of_work(const model::Wait& wait, const Sleeps& alike) const {
  if (alike.count < kFewestForHabit || alike.count < rests_.count / 2) return beyond(wait, 0);
  if (wait.duration_ns / 2 <= alike.median_ns) return std::nullopt;
  return beyond(wait, alike.median_ns);
}

std::optional<Delay> Habits::delay_of_rest(const model::Wait& wait, const Sleeps& alike) const {
  const model::WaitCause& cause = index_.cause_of(wait);
  if (!alike.rhythm) {
    if (alike.count < kFewestForHabit || wait.is_partial || is_chosen(wait) ||
        wait.duration_ns / 10 <= alike.median_ns) {
      return std::nullopt;
    }
    Delay delay = beyond(wait, alike.median_ns);
    delay.weight = idle_weight(delay.weight);
    return delay;
  }
  if (wait.duration_ns <= alike.rhythm->longest_usual_ns) return std::nullopt;
  Delay delay = beyond(wait, alike.rhythm->usual_ns);
  delay.is_behind_another = !cause.ran_instead.empty() && cause.ran_instead.front().thread &&
                            cause.ran_instead.front().duration_ns >= delay.ns / 2;
  // Otherwise the thread may have asked for a longer sleep this time.
  if (!delay.is_behind_another && (!cause.waker || is_ended_by_timer(cause))) {
    delay.weight = std::min(delay.weight, static_cast<double>(delay.usual_ns)) / 4;
  }
  return delay;
}

std::optional<Delay> Habits::delay_in(const model::Wait& wait) const {
  if (wait.has_rough_start) return std::nullopt;
  if (wait.state != model::ThreadState::kSleeping || index_.is_for_lock(wait))
    return beyond(wait, 0);
  if (const auto found = interruptions_.find(&wait); found != interruptions_.end())
    return found->second;
  const Place& place = index_.own_place(wait);
  if (place.id == 0) return delay_of_rest(wait, all_);

  const auto found = by_place_.find(place.id);
  const Sleeps alike = found == by_place_.end() ? Sleeps{} : found->second;
  // A sleep that never ends may be the end of the thread's work, unless it had a rhythm to keep.
  const bool is_between_rests = place.id != resting_place_ && rests_.count >= kFewestForHabit &&
                                wait.start_ns > settled_ns_ && (!wait.is_partial || rests_.rhythm);
  const bool is_work = place.awaited == Awaited::kStorage || (is_between_rests && !is_chosen(wait));
  return is_work ? delay_of_work(wait, alike) : delay_of_rest(wait, alike);
}

}  // namespace flame::host::latency
