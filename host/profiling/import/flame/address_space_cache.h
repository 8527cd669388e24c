#pragma once

#include <cstdint>
#include <mutex>
#include <set>
#include <unordered_map>

#include "host/profiling/stacks/address_space.h"

namespace flame::host::flame_file {

// Orders the records of a recording: the frame's number, then the record's within it.
using RecordPosition = std::pair<uint64_t, uint32_t>;

// Each process's address space as the analysis last saw it, for threads that read further on. What
// they get is a guess, since a change may lie in a part that nobody has read yet. Thread-safe.
class AddressSpaceCache {
 public:
  struct Entry {
    arch::Arch arch = arch::Arch::kUnknown;
    stacks::AddressSpace space;  // Without regions if it is not known.
  };

  void set(uint32_t pid, RecordPosition seen_at, Entry entry) {
    const std::lock_guard lock(mutex_);
    Process& process = processes_[pid];
    process.entry = std::move(entry);
    std::set<RecordPosition>& changes = process.later_changes;
    changes.erase(changes.begin(), changes.upper_bound(seen_at));
  }

  // The analysis has applied every record before `now`.
  void advance_to(RecordPosition now) {
    const std::lock_guard lock(mutex_);
    if (additions_ > 2 * kept_by_sweep_ + kAdditionsBetweenSweeps) sweep(now);
  }

  void note_change(uint32_t pid, RecordPosition position) {
    const std::lock_guard lock(mutex_);
    processes_[pid].later_changes.insert(position);
    ++additions_;
  }

  Entry guess(uint32_t pid, RecordPosition position) {
    const std::lock_guard lock(mutex_);
    const auto process = processes_.find(pid);
    if (process == processes_.end()) return {};
    const std::set<RecordPosition>& changes = process->second.later_changes;
    return changes.empty() || position < *changes.begin() ? process->second.entry : Entry{};
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    processes_.clear();
  }

 private:
  struct Process {
    Entry entry;
    std::set<RecordPosition> later_changes;
  };

  static constexpr size_t kAdditionsBetweenSweeps = 16 << 10;

  // Most processes are never sampled again, and one that is gets a new entry then.
  void sweep(RecordPosition now) {
    additions_ = 0;
    for (auto& [pid, process] : processes_) {
      std::set<RecordPosition>& changes = process.later_changes;
      const auto to_come = changes.lower_bound(now);
      if (to_come != changes.begin()) process.entry = {};
      changes.erase(changes.begin(), to_come);
    }
    std::erase_if(processes_, [](const auto& known) { return known.second.later_changes.empty(); });
    kept_by_sweep_ = processes_.size();
  }

  std::mutex mutex_;
  size_t additions_ = 0;
  size_t kept_by_sweep_ = 0;
  std::unordered_map<uint32_t, Process> processes_;
};

}  // namespace flame::host::flame_file
