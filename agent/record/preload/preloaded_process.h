#pragma once

#include <optional>

#include "agent/perf/tracer.h"
#include "agent/record/heap/heap_stacks.h"
#include "agent/record/heap/memory_watch.h"
#include "agent/record/heap/process_heap.h"
#include "agent/record/marked_memory/marked_file.h"
#include "agent/record/marked_memory/thread_ids.h"
#include "agent/record/preload/block_reader.h"
#include "agent/record/preload/site_rates.h"

namespace flame::agent::preload {

// Records the heap of one program that carries the library, until it exits or execs.
class PreloadedProcess {
 public:
  using Memory = marked_memory::Mapped<heap_library::SharedHeap>;
  struct Reading {
    uint32_t samples = 0;
    uint32_t bytes = 0;  // Of the ring.
  };

  // `is_new` if the marker was made during the recording.
  PreloadedProcess(const target::CodeMapping& marker, Memory memory, bool is_new,
                   heap::HeapLedger& ledger, heap::HeapStacks& stacks);
  // A program that lives on is left as if it had never been recorded.
  ~PreloadedProcess();

  uint64_t inode() const { return inode_; }
  // When its marker was made, or found in /proc.
  uint64_t marked_ns() const { return marked_ns_; }
  // For a PERF_RECORD_FORK or PERF_RECORD_EXIT of one of its threads.
  void on_thread(const perf::RingRecord& record, uint32_t tid);
  bool has_exited() const;

  bool has_unread() const { return reader_.has_unread(); }
  Reading read(uint64_t until_ns, perf::TracerOutput& output);
  const SiteRates& rates() const { return rates_; }
  void update_rates(double site_bytes_per_second, uint64_t time_ns);
  void write_if_due(uint64_t time_ns, output::RecordWriter& writer);
  void finish(uint64_t time_ns, wire::HeapChanges::Ending ending, perf::TracerOutput& output);

 private:
  void add(const heap_library::BlockSample& block, std::string_view stack, uint64_t until_ns,
           perf::TracerOutput& output);
  void find_frees();
  void write(uint64_t time_ns, output::RecordWriter& writer, wire::HeapChanges::Ending ending);
  void write_memory(uint64_t time_ns, output::RecordWriter& writer, bool is_last);

  uint32_t pid_;
  uint64_t inode_;
  uint64_t marked_ns_;
  Memory memory_;
  BlockReader reader_;
  SiteRates rates_{memory_->sites};
  heap::HeapStacks& stacks_;
  heap::ProcessHeap heap_;
  heap::MemoryWatch watch_{pid_};
  std::optional<marked_memory::ThreadIds> inner_ids_;
  wire::Sample sample_;
  bool has_lost_first_thread_ = false;
  bool has_ended_ = false;
};

}  // namespace flame::agent::preload
