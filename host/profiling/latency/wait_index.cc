#include "host/profiling/latency/wait_index.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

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
