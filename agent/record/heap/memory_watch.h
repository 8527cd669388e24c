#pragma once

#include <sys/types.h>

#include <cstdint>

#include "agent/output/record_writer.h"

namespace flame::agent::heap {

// Writes one process's resident memory, without what the preloaded library adds to it. Make a new
// one when the process execs.
class MemoryWatch {
 public:
  static constexpr size_t kMostMappings = 64;

  explicit MemoryWatch(uint32_t pid) : pid_(pid) {}

  // Now and then, and if `is_last`, the record also lists the largest anonymous mappings. A process
  // that has exited gets no record.
  void write(uint64_t time_ns, output::RecordWriter& writer, bool is_last = false);
  // How much of RssShmem is the library's by now. Otherwise that is known only as of the last list.
  void set_own_shared_bytes(uint64_t bytes) { told_shared_bytes_ = bytes; }

 private:
  bool is_list_due(uint64_t time_ns, uint64_t private_and_shared_bytes) const;
  void list_mappings(pid_t tid, uint64_t time_ns, wire::ProcessMemory& memory);

  uint32_t pid_;
  uint64_t told_shared_bytes_ = 0;
  // Of the library's mappings, as of the last list.
  uint64_t own_shared_bytes_ = 0;
  uint64_t own_private_bytes_ = 0;
  uint64_t first_list_ns_ = UINT64_MAX;
  uint64_t next_list_ns_ = 0;
  uint64_t bytes_at_list_ = 0;
};

}  // namespace flame::agent::heap
