#include "agent/record/flight/save_policy.h"

#include <algorithm>
#include <utility>

namespace flame::agent::flight {

void SavePolicy::fire(const wire::Trigger& trigger, uint64_t time_ns) {
  const wire::TriggerCondition::Kind kind = trigger.condition().kind();
  const bool is_exit = kind == wire::TriggerCondition::KIND_EXIT;
  if (!is_exit && kind != wire::TriggerCondition::KIND_SIGNAL) {
    Event& event = events_[trigger.condition().SerializeAsString()];
    event.is_saved = event.is_saved && time_ns < event.last_ns + kTailNs;
    event.last_ns = std::max(event.last_ns, time_ns);
    if (event.is_saved) return;
  }
  if (fired_.empty()) latest_due_ns_ = time_ns + kLongestWaitNs;
  if (is_exit) latest_due_ns_ = std::min(latest_due_ns_, time_ns);
  if (is_exit && fired_.size() == kMostTriggers) fired_.pop_back();
  if (fired_.size() < kMostTriggers) fired_.push_back({trigger, time_ns});
}

void SavePolicy::still_firing(const wire::TriggerCondition& condition, uint64_t time_ns) {
  const auto event = events_.find(condition.SerializeAsString());
  if (event != events_.end()) event->second.last_ns = std::max(event->second.last_ns, time_ns);
}

uint64_t SavePolicy::due_ns() const {
  if (fired_.empty()) return UINT64_MAX;
  uint64_t due_ns = fired_.front().time_ns;
  for (const auto& [condition, event] : events_) {
    if (!event.is_saved) due_ns = std::max(due_ns, event.last_ns + kTailNs);
  }
  return std::min(due_ns, latest_due_ns_);
}

std::vector<SavePolicy::Fired> SavePolicy::take() {
  for (auto& [condition, event] : events_) event.is_saved = true;
  return std::exchange(fired_, {});
}

}  // namespace flame::agent::flight
