#include "agent/record/alloc/traced_heaps.h"

namespace flame::agent::alloc {

void TracedHeaps::lose_frees(uint64_t count) {
  for (auto& [pid, entry] : entries_) {
    entry.heap.lose_frees((count + entries_.size() - 1) / entries_.size());
  }
}

void TracedHeaps::write(uint32_t pid, uint64_t time_ns, output::RecordWriter& writer) {
  Entry& entry = entry_of(pid);
  entry.heap.write(time_ns, writer);
  entry.memory.write(time_ns, writer);
}

void TracedHeaps::write_those_due(uint64_t time_ns, output::RecordWriter& writer) {
  for (const auto& [pid, entry] : entries_) {
    if (entry.heap.is_due(time_ns)) write(pid, time_ns, writer);
  }
}

void TracedHeaps::end(uint32_t pid, wire::HeapChanges::Ending ending, uint64_t time_ns,
                      output::RecordWriter& writer) {
  if (auto entry = entries_.extract(pid)) entry.mapped().heap.write(time_ns, writer, ending);
}

void TracedHeaps::finish(uint64_t time_ns, output::RecordWriter& writer) {
  for (auto& [pid, entry] : entries_) {
    entry.heap.write(time_ns, writer);
    entry.memory.write(time_ns, writer, /*is_last=*/true);
  }
}

}  // namespace flame::agent::alloc
