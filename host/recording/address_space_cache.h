#pragma once

#include <cstdint>
#include <mutex>
#include <set>
#include <unordered_map>

#include "host/stacks/address_space.h"

namespace flame {

// Orders the records of a recording: the frame's number, then the record's within it.
using RecordPosition = std::pair<uint64_t, uint32_t>;

// Each process's address space as the analysis last saw it, for threads that read further on. What
// they get is a guess, since a change may lie in a part that nobody has read yet. Thread-safe.
class AddressSpaceCache {
 public:
  struct Entry {
    Arch arch = Arch::kUnknown;
    AddressSpace space;  // Without regions if it is not known.
  };

  void set(uint32_t pid, RecordPosition seen_at, Entry entry);
  void note_change(uint32_t pid, RecordPosition position);
  Entry guess(uint32_t pid, RecordPosition position);
  void clear();

 private:
  struct Process {
    Entry entry;
    std::set<RecordPosition> later_changes;
  };

  std::mutex mutex_;
  std::unordered_map<uint32_t, Process> processes_;
};

}  // namespace flame
