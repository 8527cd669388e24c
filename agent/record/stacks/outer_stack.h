#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "agent/perf/perf_records.h"
#include "agent/record/stacks/process_layout.h"
#include "proto/recording.pb.h"

namespace flame::agent::stacks {

// Reads, through /proc/PID/mem, the outer frames that a sample's stack copy lacks. The kernel's
// copy ends at its size limit or at a page that was never touched, and from an alternate signal
// stack it never reaches the thread's own. A read makes an untouched page the shared zero page,
// which adds nothing to the process's RSS and lets later copies pass.
//
// The caller must check whether the thread has run since the sample. Not thread-safe.
class OuterStackReader {
 public:
  // The usual limit of a stack's size.
  static constexpr uint64_t kFurthestBytes = 8 << 20;
  // Applies to the parts that hold return addresses.
  static constexpr size_t kMostKeptBytes = 256 << 10;

  // The missing ranges, sorted. Empty if the copy has every frame or the stack's top is unknown.
  std::vector<AddressRange> find_missing(const perf::SampledStack& sample);
  // Call after find_missing. Returns how much of the copy is stack, since the kernel copies past
  // the top of a thread's stack into whatever follows.
  uint64_t live_bytes(const perf::SampledStack& sample) const;
  // `missing` is within the last answer of find_missing. Empty if the memory cannot be read, or if
  // the thread has left the sampled frames.
  std::vector<wire::StackPiece> read(const perf::SampledStack& sample,
                                     std::span<const AddressRange> missing);
  // True if the thread has exited or called exec since the sample.
  static bool has_exited_or_execed(const perf::SampledStack& sample);
  // Only makes the pages readable for the kernel's later copies.
  static void touch(const perf::SampledStack& sample, AddressRange pages);

 private:
  struct Thread {
    std::optional<uint64_t> top;
    std::optional<uint64_t> reported_top;  // From the kernel; `top` may correct it.
    // A large buffer is read once. Its blocks are then skipped while the return addresses around
    // them match a set that was seen when they were last read.
    std::set<uint64_t> plain_blocks;
    std::set<uint64_t> known_digests;
    uint64_t resume_at = 0;  // Where a read that took too long stopped.
  };
  struct Process {
    ProcessLayout layout;
    uint64_t fresh_until_ns = 0;
    uint64_t next_reading_ns = 0;  // When the mappings may be read again.
  };
  class Reading;

  const ProcessLayout& layout_of(const perf::SampledStack& sample, Thread& thread);

  std::map<uint32_t, Thread> threads_;
  std::map<uint32_t, Process> processes_;
};

}  // namespace flame::agent::stacks
