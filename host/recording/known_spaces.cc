#include "host/recording/known_spaces.h"

namespace flame {

void KnownSpaces::set(uint32_t pid, RecordPosition seen_at, Known known) {
  const std::lock_guard lock(mutex_);
  Process& process = processes_[pid];
  process.known = std::move(known);
  std::set<RecordPosition>& changes = process.later_changes;
  changes.erase(changes.begin(), changes.upper_bound(seen_at));
}

void KnownSpaces::note_change(uint32_t pid, RecordPosition position) {
  const std::lock_guard lock(mutex_);
  processes_[pid].later_changes.insert(position);
}

KnownSpaces::Known KnownSpaces::guess(uint32_t pid, RecordPosition position) {
  const std::lock_guard lock(mutex_);
  const auto process = processes_.find(pid);
  if (process == processes_.end()) return {};
  const std::set<RecordPosition>& changes = process->second.later_changes;
  return changes.empty() || position < *changes.begin() ? process->second.known : Known{};
}

void KnownSpaces::clear() {
  const std::lock_guard lock(mutex_);
  processes_.clear();
}

}  // namespace flame
