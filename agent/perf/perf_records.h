#pragma once

#include <linux/perf_event.h>

#include <cstdint>

#include "agent/perf/ring.h"
#include "agent/target/processes.h"
#include "proto/recording.pb.h"

namespace flame::agent::perf {

// Corrections to a sample's stack, found while its record was still in the ring.
struct StackRepair {
  uint64_t stack_bytes = 0;  // If it differs from the kernel's dyn_size.
  // Sampled during exit or exec, with no address space, so that only kernel frames exist.
  bool has_no_user_part = false;
  bool is_spare = false;  // Sampled at the fast pace, and to be dropped.
  std::vector<wire::StackPiece> outer;
  uint64_t inspection_ns = 0;  // The time that the inspection took on the sampled CPU.

  bool is_empty() const {
    return stack_bytes == 0 && inspection_ns == 0 && outer.empty() && !has_no_user_part &&
           !is_spare;
  }
};

// Points into a sample's record.
struct SampledStack {
  uint32_t pid = 0;
  uint32_t tid = 0;
  bool in_kernel = false;
  bool is_32_bit = false;
  uint64_t stack_pointer = 0;
  uint64_t program_counter = 0;  // In user mode.
  std::string_view area;         // All the space reserved for the stack. Empty for a kernel thread.
  std::string_view copy;         // The start of `area`, which holds the stack.
};

// Points into the record of a sample with PERF_SAMPLE_RAW. It has nothing from user mode.
struct TracepointSample {
  uint32_t pid = 0;
  std::string_view chain;
  std::string_view raw;  // As the tracepoint's format file describes it.

  // Innermost first.
  void read_kernel_chain(std::vector<uint64_t>& addresses) const;
};

// Parsers for the records of perf_event_open(2). Each throws Error for a truncated record.

// The id of the event that took a sample.
uint64_t parse_sample_id(const RingRecord& record);
uint32_t parse_sample_pid(const RingRecord& record);
// Faster than parse_sample, and ignores any repair.
SampledStack parse_sampled_stack(const RingRecord& record, const perf_event_attr& attr);
TracepointSample parse_tracepoint_sample(const RingRecord& record, const perf_event_attr& attr);
// Overwrites all of `sample`, keeping its buffers.
void parse_sample(const RingRecord& record, const perf_event_attr& attr, wire::Sample& sample);
// The same, but the stack is returned where it lies, and is not copied.
std::string_view parse_sample_but_stack(const RingRecord& record, const perf_event_attr& attr,
                                        wire::Sample& sample);
// The sample's body, with its stack area trimmed to the live part.
std::string without_dead_stack(const RingRecord& record, const perf_event_attr& attr);
target::CodeMapping parse_mmap2(const RingRecord& record);
wire::ThreadName parse_comm(const RingRecord& record);
// PERF_RECORD_EXIT has this layout too.
wire::Fork parse_fork(const RingRecord& record);
// For PERF_RECORD_LOST or PERF_RECORD_LOST_SAMPLES.
uint64_t parse_lost_count(const RingRecord& record);

// The thread that was running when a record was written, and where.
struct RecordOrigin {
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint32_t cpu = 0;
};
// For any record except a sample.
RecordOrigin parse_origin(const RingRecord& record);
// For PERF_RECORD_SWITCH_CPU_WIDE: the next thread, or the one before. Its `cpu` is not set.
RecordOrigin parse_switch_partner(const RingRecord& record);

}  // namespace flame::agent::perf
