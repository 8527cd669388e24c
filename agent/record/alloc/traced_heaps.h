#pragma once

#include <cstdint>
#include <map>

#include "agent/record/heap/memory_watch.h"
#include "agent/record/heap/process_heap.h"

namespace flame::agent::alloc {

// The heap and the resident memory of each process that uprobes trace.
class TracedHeaps {
 public:
  void start(const output::RecordWriter& writer) {
    ledger_.start_ns = writer.time_ns();
    ledger_.is_in_pieces = writer.cuts() != 0;
  }
  // It is empty at first.
  heap::ProcessHeap& of(uint32_t pid) { return entry_of(pid).heap; }
  // Nothing tells whose they were, so each process gets a share.
  void lose_frees(uint64_t count);

  void write(uint32_t pid, uint64_t time_ns, output::RecordWriter& writer);
  void write_those_due(uint64_t time_ns, output::RecordWriter& writer);
  void end(uint32_t pid, wire::HeapChanges::Ending ending, uint64_t time_ns,
           output::RecordWriter& writer);
  void finish(uint64_t time_ns, output::RecordWriter& writer);

 private:
  struct Entry {
    Entry(uint32_t pid, heap::HeapLedger& ledger) : heap(pid, ledger), memory(pid) {}

    heap::ProcessHeap heap;
    heap::MemoryWatch memory;
  };

  Entry& entry_of(uint32_t pid) { return entries_.try_emplace(pid, pid, ledger_).first->second; }

  heap::HeapLedger ledger_;
  std::map<uint32_t, Entry> entries_;
};

}  // namespace flame::agent::alloc
