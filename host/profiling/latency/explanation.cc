#include "host/profiling/latency/explanation.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "host/profiling/latency/cpu_samples.h"
#include "host/support/text.h"

namespace flame::host::latency {
namespace {

constexpr size_t kMostLinks = 3;
constexpr ptrdiff_t kMostWaitsOfLink = 2000;
constexpr size_t kMostOthersNamed = 3;

// The same for waits that the same words would explain.
auto culprit_of(const WaitIndex& index, const model::Wait& wait) {
  const model::WaitCause& cause = index.cause_of(wait);
  std::optional<model::ThreadId> thread;
  if (!cause.ran_instead.empty()) thread = cause.ran_instead.front().thread;
  if (cause.waker) thread = cause.waker->thread;
  return std::pair(cause.waker ? std::optional(cause.waker->kind) : std::nullopt, thread);
}

// Where the thread spent most of its waiting between these times, if that was a third of them. Of
// its waits there, the result covers those with the main culprit. A wait for a CPU comes first if
// it explains half of the excess over what is usual, since the rest is then the ordinary rhythm.
std::optional<ChainLink> main_wait_between(const WaitIndex& index, model::ThreadId thread,
                                           uint64_t from_ns, uint64_t to_ns, uint64_t excess_ns) {
  struct Tally {
    ChainLink link;
    uint64_t longest_ns = 0;
  };
  struct AtPlace {
    uint64_t total_ns = 0;
    std::map<decltype(culprit_of(index, {})), Tally> by_culprit;
  };
  std::map<std::pair<bool, uint32_t>, AtPlace> by_place;  // All waits for a CPU are one place.
  const std::span<const model::Wait* const> waits = index.waits_of(index.task_of(thread));
  const auto end = std::ranges::lower_bound(waits, to_ns, {}, &model::Wait::start_ns);
  for (auto at = end; at != waits.begin() && end - at < kMostWaitsOfLink;) {
    const model::Wait& wait = **--at;
    if (wait.has_rough_start) continue;
    if (wait.end_ns() <= from_ns) break;
    const uint64_t overlap_ns = std::min(wait.end_ns(), to_ns) - std::max(wait.start_ns, from_ns);
    const bool sleeps = wait.state == model::ThreadState::kSleeping;
    AtPlace& place = by_place[{sleeps, sleeps ? index.places().of(wait.stack).id : 0}];
    place.total_ns += overlap_ns;
    Tally& tally = place.by_culprit[culprit_of(index, wait)];
    tally.link.overlap_ns += overlap_ns;
    if (overlap_ns < tally.longest_ns) continue;
    tally.longest_ns = overlap_ns;
    tally.link.wait = &wait;
  }
  auto most = by_place.find({false, 0});
  if (most == by_place.end() || excess_ns == 0 || most->second.total_ns < excess_ns / 2) {
    most = std::ranges::max_element(by_place, {},
                                    [](const auto& entry) { return entry.second.total_ns; });
    if (most == by_place.end() || most->second.total_ns < (to_ns - from_ns) / 3)
      return std::nullopt;
  }
  return std::ranges::max_element(most->second.by_culprit, {},
                                  [](const auto& entry) { return entry.second.link.overlap_ns; })
      ->second.link;
}

// Threads of one name are added up, longest first.
std::vector<std::pair<std::string, uint64_t>> others_by_name(const WaitIndex& index,
                                                             const model::Wait& wait) {
  const model::Profile& profile = index.profile();
  std::map<model::StringId, uint64_t> totals;
  for (const model::RanInstead& other : index.cause_of(wait).ran_instead) {
    if (other.thread) totals[profile.threads[*other.thread].name] += other.duration_ns;
  }
  std::vector<std::pair<std::string, uint64_t>> others;
  for (const auto& [name, total_ns] : totals) {
    const char* another = name == profile.threads[wait.thread].name ? "another " : "";
    others.emplace_back(another + name_text(profile.strings[name]), total_ns);
  }
  std::ranges::stable_sort(others, std::greater{}, &std::pair<std::string, uint64_t>::second);
  return others;
}

// " while canbusd ran". Each thread's time is known only for the whole of a wait.
std::string while_text(const WaitIndex& index, const model::Wait& wait, bool is_whole) {
  uint64_t idle_ns = 0;
  for (const model::RanInstead& other : index.cause_of(wait).ran_instead) {
    if (!other.thread) idle_ns += other.duration_ns;
  }
  const auto others = others_by_name(index, wait);
  const uint64_t tenth_ns = wait.duration_ns / 10;
  if (idle_ns > 9 * tenth_ns) return " while its CPU was idle";
  if (!others.empty() && others.front().second > 9 * tenth_ns) {
    return fmt::format(" while {} ran", others.front().first);
  }
  if (!is_whole)
    return others.empty() ? "" : fmt::format(" while {} ran for part of it", others.front().first);
  std::vector<std::string> parts;
  for (const auto& [name, ns] : others) {
    if (parts.size() == kMostOthersNamed || (!parts.empty() && ns < tenth_ns)) break;
    parts.push_back(fmt::format("{}{} for {}", name, parts.empty() ? " ran" : "", length_text(ns)));
  }
  if (idle_ns > tenth_ns) parts.push_back("its CPU was idle for " + length_text(idle_ns));
  if (parts.empty()) return "";
  const std::string last = parts.back();
  parts.pop_back();
  return " while " + support::joined({support::joined(parts), last}, " and ");
}

// "; canbusd had its CPU for the last 15.0 ms". The thread may or may not have been runnable then.
std::string had_cpu_text(const WaitIndex& index, const model::Wait& wait, uint64_t delay_ns) {
  const auto others = others_by_name(index, wait);
  if (others.empty() || others.front().second < delay_ns / 4) return "";
  uint64_t all_ns = 0;
  for (const auto& [name, ns] : others) all_ns += ns;
  const auto& [name, ns] = others.front();
  const std::string part = ns < all_ns - all_ns / 20 ? length_text(ns) + " of " : "";
  return fmt::format("; {} had its CPU for {}the last {}", name, part, length_text(all_ns));
}

// " in publish_state"
std::string where_text(const WaitIndex& index, const model::Wait& wait) {
  const Place& place = index.places().of(wait.stack);
  if (place.id == 0) return "";
  if (!wait.has_borrowed_stack) return " in " + place_text(index.profile(), place, wait.state);
  return fmt::format(" (perhaps in {}, a borrowed stack)",
                     name_text(index.profile().strings[place.function]));
}

// ", 40 us after an interrupt woke kworker/0:1"
std::string earlier_text(const WaitIndex& index, const model::WaitCause& cause,
                         const model::Waker& waker) {
  std::string text;
  const model::Waker* woken = &waker;
  for (const model::Waker& earlier : cause.earlier_wakers) {
    text +=
        fmt::format(", {} after {} woke {}", length_text(earlier.lead_ns),
                    waker_text(index, earlier), waker_text(index, *std::exchange(woken, &earlier)));
  }
  return text;
}

// ", until logger released it in flush_log"
std::string until_text(const WaitIndex& index, const model::Wait& wait) {
  const std::optional<model::Waker>& waker = index.cause_of(wait).waker;
  if (!waker) return "";
  const std::string who = waker_text(index, *waker);
  if (waker->kind != model::Waker::Kind::kThread) return fmt::format(", until {} woke it", who);
  const Place& place = index.places().of(waker->stack);
  // A signal can end the wait for a lock too. Without a stack, it is not known which it was.
  const bool releases = index.is_for_lock(wait) && place.may_unlock;
  if (!releases && index.places().is_exiting(waker->stack)) {
    return fmt::format(", until {} exited{}", who,
                       earlier_text(index, index.cause_of(wait), *waker));
  }
  const bool has_function = place.id != 0 && !place.is_kernel_only;
  return fmt::format(
      ", until {} {} it{}{}", who, releases ? "released" : "woke",
      has_function ? " in " + place_text(index.profile(), place, model::ThreadState::kRunning) : "",
      earlier_text(index, index.cause_of(wait), *waker));
}

// "; meanwhile db was running in rebuild_index (2 CPU samples)", where no waking stack says so.
std::string running_text(const WaitIndex& index, const model::Wait& wait) {
  const std::optional<model::Waker>& waker = index.cause_of(wait).waker;
  if (!waker || waker->kind != model::Waker::Kind::kThread) return "";
  const Place& place = index.places().of(waker->stack);
  if (place.id != 0 && !place.is_kernel_only && !index.places().is_exiting(waker->stack)) return "";
  const std::optional<SampledWork> work =
      sampled_work(index, waker->thread, wait.start_ns, wait.end_ns());
  if (!work) return "";
  return fmt::format("; meanwhile {} was running in {} ({} CPU sample{})",
                     index.label_of(waker->thread),
                     name_text(index.profile().strings[work->function]), work->samples,
                     work->samples == 1 ? "" : "s");
}

// " where 9.5 ms is usual". A sleep at an unknown place need not be one of the usual kind at all.
std::string comparison_text(const Place& place, const Delay& delay) {
  if (delay.sleeps > 1) return fmt::format(", in {} waits", delay.sleeps);
  if (delay.usual_ns == 0) return "";
  const std::string usual = length_text(delay.usual_ns);
  return place.id != 0 ? fmt::format(" where {} is usual", usual)
                       : fmt::format(", against {} for its sleeps in general", usual);
}

std::string clause(const WaitIndex& index, const model::Wait& wait, uint64_t length_ns,
                   const Delay& delay = {}) {
  const bool is_whole = length_ns == wait.duration_ns;
  const std::string length =
      (is_whole && wait.is_partial ? "at least " : "") + length_text(length_ns);
  const std::string who = index.label_of(wait.thread);
  if (wait.state == model::ThreadState::kRunnable) {
    return fmt::format("{} was runnable for {}{}", who, length, while_text(index, wait, is_whole));
  }
  if (wait.state == model::ThreadState::kPreempted) {
    return fmt::format("{} was preempted for {}{}{}", who, length, where_text(index, wait),
                       while_text(index, wait, is_whole));
  }
  const Place& place = index.own_place(wait);
  const bool is_for_lock = index.is_for_lock(wait);
  const bool sleeps = !is_for_lock && (place.id == 0 || place.awaited == Awaited::kTime);
  const char* lock = place.awaited == Awaited::kKernelLock ? " for a kernel lock" : " for a lock";
  std::string where = where_text(index, wait);
  if (where.empty() && !is_for_lock) where = " (its stack was not recorded)";
  return fmt::format("{} {} {}{}{}{}{}", who, sleeps ? "slept" : "waited", length,
                     is_for_lock ? lock : "", where, comparison_text(place, delay),
                     until_text(index, wait));
}

}  // namespace

std::vector<ChainLink> chain_behind(const WaitIndex& index, const RankedWait& ranked) {
  const model::Wait& wait = *ranked.wait;
  const uint64_t excess_ns = ranked.delay && ranked.delay->usual_ns > 0 ? ranked.delay->ns : 0;
  std::vector<ChainLink> chain;
  uint64_t from_ns = wait.start_ns;
  uint64_t to_ns = wait.end_ns();
  for (const model::Wait* last = &wait; chain.size() < kMostLinks;) {
    const std::optional<model::Waker>& waker = index.cause_of(*last).waker;
    if (!waker || waker->kind != model::Waker::Kind::kThread) break;
    const std::optional<ChainLink> link =
        main_wait_between(index, waker->thread, from_ns, to_ns, excess_ns);
    if (!link || link->wait == last) break;
    last = chain.emplace_back(*link).wait;
    from_ns = std::max(from_ns, last->start_ns);
    to_ns = std::min(to_ns, last->end_ns());
  }
  return chain;
}

std::string waker_text(const WaitIndex& index, const model::Waker& waker) {
  if (waker.kind == model::Waker::Kind::kThread) return index.label_of(waker.thread);
  if (waker.kind == model::Waker::Kind::kTimer) return "a timer";
  return support::printable(index.places().interrupt_name(waker.stack));
}

std::string cause_sentence(const WaitIndex& index, const RankedWait& ranked) {
  const model::Wait& wait = *ranked.wait;
  const Delay delay = ranked.delay.value_or(Delay{});
  // The rest would tell of only one of them.
  if (delay.sleeps > 1) return clause(index, wait, delay.ns, delay);
  std::string text = clause(index, wait, wait.duration_ns, delay);
  if (ranked.delay && wait.state == model::ThreadState::kSleeping) {
    text += had_cpu_text(index, wait, delay.ns);
  }
  text += running_text(index, wait);
  for (const ChainLink& link : chain_behind(index, ranked)) {
    text += "; meanwhile " + clause(index, *link.wait, link.overlap_ns);
  }
  return text;
}

}  // namespace flame::host::latency
