#include "host/recording/address_space_cache.h"

namespace flame {

void AddressSpaceCache::set(uint32_t pid, RecordPosition seen_at, Entry entry) {
  const std::lock_guard lock(mutex_);
  Process& process = processes_[pid];
  process.entry = std::move(entry);
  std::set<RecordPosition>& changes = process.later_changes;
  changes.erase(changes.begin(), changes.upper_bound(seen_at));
}

void AddressSpaceCache::note_change(uint32_t pid, RecordPosition position) {
  const std::lock_guard lock(mutex_);
  processes_[pid].later_changes.insert(position);
}

AddressSpaceCache::Entry AddressSpaceCache::guess(uint32_t pid, RecordPosition position) {
  const std::lock_guard lock(mutex_);
  const auto process = processes_.find(pid);
  if (process == processes_.end()) return {};
  const std::set<RecordPosition>& changes = process->second.later_changes;
  return changes.empty() || position < *changes.begin() ? process->second.entry : Entry{};
}

void AddressSpaceCache::clear() {
  const std::lock_guard lock(mutex_);
  processes_.clear();
}

}  // namespace flame
