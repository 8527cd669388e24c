#include "host/profiling/latency/wait_index.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "host/profiling/latency/wrappers.h"
#include "host/render/labels.h"
#include "host/support/text.h"
#include "host/support/units.h"
#include "host/support/widths.h"

namespace flame::host::latency {

WaitIndex::WaitIndex(const model::Profile& profile) : profile_(profile), places_(profile) {
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> by_ids;
  for (const model::Thread& thread : profile.threads) {
    tasks_.push_back(by_ids.try_emplace({thread.pid, thread.tid}, by_ids.size()).first->second);
  }
  waits_.resize(by_ids.size());
  for (const auto* waits : {&profile.scheduling.waits, &profile.scheduling.filtered_out}) {
    for (const model::Wait& wait : *waits) waits_[tasks_[wait.thread]].push_back(&wait);
  }
  for (std::vector<const model::Wait*>& waits : waits_) {
    if (std::ranges::is_sorted(waits, {}, &model::Wait::start_ns)) continue;
    std::ranges::stable_sort(waits, {}, &model::Wait::start_ns);
  }
  // By its last name, since a new thread begins with its parent's.
  for (const std::vector<const model::Wait*>& waits : waits_) {
    if (!waits.empty()) ++tasks_named_[profile.threads[waits.back()->thread].name];
  }
  find_wrappers();
}

void WaitIndex::find_wrappers() {
  std::optional<size_t> first;
  for (size_t task = 0; task < waits_.size(); ++task) {
    program_starts_ns_.push_back(wrapper_end_ns(profile_, waits_[task]));
    if (waits_[task].empty()) continue;
    if (!first || waits_[task][0]->start_ns < waits_[*first][0]->start_ns) first = task;
  }
  // If the first task was a wrapper, those that were over before its exec were its commands.
  const uint64_t exec_ns = first ? program_starts_ns_[*first] : 0;
  for (size_t task = 0; task < waits_.size(); ++task) {
    if (!waits_[task].empty() && waits_[task].back()->end_ns() <= exec_ns)
      program_starts_ns_[task] = exec_ns;
  }
}

std::span<const WaitIndex::Sample> WaitIndex::samples_of(uint32_t task) const {
  if (samples_.empty()) {
    samples_.resize(task_count());
    const model::Measure& measure = profile_.measures.front();
    for (size_t row = 0; row < measure.size(); ++row) {
      samples_[tasks_[measure.thread[row]]].push_back({measure.time_ns[row], measure.stack[row]});
    }
    for (std::vector<Sample>& samples : samples_) std::ranges::sort(samples, {}, &Sample::time_ns);
  }
  return samples_[task];
}

bool WaitIndex::passes_filters(const model::Wait& wait) const {
  const std::vector<model::Wait>& kept = profile_.scheduling.waits;
  return std::less_equal{}(kept.data(), &wait) && std::less{}(&wait, kept.data() + kept.size());
}

bool WaitIndex::is_for_lock(const model::Wait& wait) const {
  if (wait.state != model::ThreadState::kSleeping) return false;
  if (const Place& place = own_place(wait); place.id != 0) {
    return place.awaited == Awaited::kLock || place.awaited == Awaited::kKernelLock;
  }
  const std::optional<model::Waker>& waker = cause_of(wait).waker;
  return waker && waker->kind == model::Waker::Kind::kThread && places_.of(waker->stack).unlocks;
}

std::string WaitIndex::label_of(model::ThreadId id) const {
  const model::Thread& thread = profile_.threads[id];
  const std::string name = name_text(profile_.strings[thread.name]);
  const auto named = tasks_named_.find(thread.name);
  const bool is_shared = named != tasks_named_.end() && named->second > 1;
  return is_shared ? fmt::format("{} ({})", name, thread.tid) : name;
}

std::string name_text(std::string_view name) {
  return render::fit_label(support::printable(name), support::kMaxNameColumns);
}

std::string place_text(const model::Profile& profile, const Place& place,
                       model::ThreadState state) {
  std::string function = name_text(profile.strings[place.function]);
  const bool slept =
      state == model::ThreadState::kSleeping || state == model::ThreadState::kRunnable;
  if (place.call.empty() || (!slept && !place.is_wrapped)) return function;
  return fmt::format("{} ({})", function, name_text(place.call));
}

std::string length_text(uint64_t ns) {
  return support::scaled_text(ns, support::Unit::kNanoseconds);
}

}  // namespace flame::host::latency
