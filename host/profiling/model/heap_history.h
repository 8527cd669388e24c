#pragma once

// What a Profile knows of the heap over time. Its measures have only the totals and the end.

#include <cstdint>
#include <string>
#include <vector>

#include "host/profiling/model/measure.h"

namespace flame::host::model {

// By how much the live blocks from one stack of one thread changed since the last such change.
struct HeapChange {
  uint64_t time_ns = 0;  // Since the recording began.
  int64_t bytes = 0;
  double variance = 0;   // That of the estimate of the live bytes changed by this much.
  uint32_t process = 0;  // Index into HeapHistory::processes.
  ThreadId thread = 0;   // Which allocated them.
  StackId stack = kEmptyStack;
};

struct MemoryReading {
  uint64_t time_ns = 0;
  uint64_t rss_bytes = 0;
  uint64_t anonymous_bytes = 0;  // Resident or swapped out.
};

struct AnonymousMapping {
  uint64_t start = 0;
  uint64_t length = 0;
  uint64_t used_bytes = 0;
  std::string name;  // "[heap]"; often empty.
};

struct MappingList {
  uint64_t time_ns = 0;
  std::vector<AnonymousMapping> mappings;  // The largest, by start.
};

// One program in one process. After an exec it is another entry.
struct HeapProcess {
  ThreadId thread = 0;  // Its main thread, for the pid and the name.
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;  // The recording's end, if it was still running.
  bool has_exited = false;
  // It ran to the recording's end, or its program ran for long. Only such a process is in the heap
  // and leaks measures.
  bool lasted = true;
  std::vector<MemoryReading> memory;  // This and the next are in order of time.
  std::vector<MappingList> mapping_lists;
};

struct HeapHistory {
  std::vector<HeapProcess> processes;
  std::vector<HeapChange> changes;  // In order of time. None is written for a process's end.
  // The part of the recording to look at, which --time narrows. Earlier changes give the level at
  // its start.
  uint64_t from_ns = 0;
  uint64_t to_ns = 0;
  // A filter took some of a process's changes, so the rest cannot be compared with its memory.
  bool is_partial = false;
  bool may_lack_frees = false;
  size_t ended_early = 0;  // Processes that did not last, but ran for long enough to be judged.
};

}  // namespace flame::host::model
