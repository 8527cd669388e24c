#include "agent/record/off_cpu/waker_stack_events.h"

#include <algorithm>
#include <utility>

namespace flame::agent::off_cpu {
namespace {

constexpr uint32_t kCalmTicksToForgive = 8;
constexpr uint32_t kMostOpeningsPerTick = 3;

}  // namespace

void WakerStackEvents::on_target_thread(uint32_t tid) {
  const bool is_in_range = tid >= lowest_tid_ && tid <= highest_tid_;
  is_stale_ |= admits_after_tid_ && !is_in_range && tid <= *admits_after_tid_;
  lowest_tid_ = std::min(lowest_tid_, tid);
  highest_tid_ = std::max(highest_tid_, tid);
}

void WakerStackEvents::on_wakeup(const Wakeup& wakeup) {
  const auto found = busy_.find({wakeup.current.tid, wakeup.woken_tid});
  if (found != busy_.end()) ++found->second.wakeups;
}

bool WakerStackEvents::on_sample(const Wakeup& wakeup, bool wakes_target) {
  const Pair pair{wakeup.current.tid, wakeup.woken_tid};
  if (busy_.contains(pair)) return false;  // From before the filter changed.
  if (budget_ == 0) return false;
  --budget_;
  const bool is_spared = wakes_target && ++target_samples_ <= kMostOrdinarySamples;
  if (++samples_[pair] > kMostWakeups && !is_spared && busy_.size() < kMostBusyPairs) {
    busy_[pair] = {};
    is_stale_ = true;
  }
  if (!wakes_target && outside_samples_++ == kMostWakeups) {
    const uint32_t newest = newest_tid_();
    is_stale_ |= std::exchange(admits_after_tid_, newest) != newest;
  }
  return true;
}

std::string WakerStackEvents::filter() const {
  std::string text = SchedTracepoints::kInThread;
  for (const auto& [pair, busy] : busy_) {
    text += " && (common_pid != " + std::to_string(pair.first) +
            " || pid != " + std::to_string(pair.second) + ")";
  }
  if (!admits_after_tid_ || highest_tid_ == 0) return text;
  return text + " && (pid > " + std::to_string(*admits_after_tid_) +
         " || (pid >= " + std::to_string(lowest_tid_) +
         " && pid <= " + std::to_string(highest_tid_) + "))";
}

void WakerStackEvents::update() {
  const bool may_open = budget_ != 0 && openings_ < kMostOpeningsPerTick;
  if (budget_ == 0 || (is_stale_ && !may_open)) {
    events_.clear();
    is_stale_ = true;
  } else if (std::exchange(is_stale_, false)) {
    ++openings_;
    events_ = open_(filter());
  }
}

void WakerStackEvents::tick() {
  uint32_t wakeups = target_samples_;
  for (const auto& [pair, busy] : busy_) wakeups += busy.wakeups;
  const bool is_storm_over = wakeups <= kMostOrdinarySamples * 2 / 3;
  for (auto& [pair, busy] : busy_) {
    const bool is_calm = std::exchange(busy.wakeups, 0) <= kMostWakeups / 2 || is_storm_over;
    busy.calm_ticks = is_calm ? busy.calm_ticks + 1 : 0;
  }
  is_stale_ |= std::erase_if(busy_, [](const auto& entry) {
                 return entry.second.calm_ticks == kCalmTicksToForgive;
               }) != 0;
  samples_.clear();
  target_samples_ = 0;
  outside_samples_ = 0;
  openings_ = 0;
  budget_ = std::min(budget_ + kSamplesPerTick, kMostSavedSamples);
  update();
}

}  // namespace flame::agent::off_cpu
