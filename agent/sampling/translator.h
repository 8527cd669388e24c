#pragma once

#include <map>
#include <set>
#include <vector>

#include "agent/sampling/binary_catalog.h"
#include "agent/sampling/kernel_symbols.h"
#include "agent/sampling/record_writer.h"
#include "agent/sampling/ring.h"
#include "agent/sampling/stack_scrubber.h"

namespace flame {

// Turns the kernel's records into a recording's, sending each binary and kernel symbol once, ahead
// of the first record that needs it.
class Translator {
 public:
  Translator(const perf_event_attr& attr, KernelSymbols symbols, BinaryCatalog& catalog,
             RecordWriter& writer);

  // Writes what the kernel would have reported, had the process started during the recording.
  void describe_process(const ProcessSnapshot& process);
  void name_thread(pid_t pid, pid_t tid, std::string_view name);
  void translate(const RingRecord& record);

  // Where a thread has two events on one CPU, keeps the samples of the first to fire.
  void drop_duplicate_samples() { drops_duplicates_ = true; }
  // Ahead of a process's sample, writes the contents of the binaries that it has mapped.
  void embed_binaries() { embeds_binaries_ = true; }
  uint64_t throttles() const { return throttles_; }

 private:
  void on_sample(const RingRecord& record);
  void on_mapping(const CodeMapping& mapping);
  void on_comm(const RingRecord& record);
  void on_fork(const RingRecord& record);
  void on_exit(const RingRecord& record);
  bool is_duplicate(const wire::Sample& sample, uint64_t event_id);
  bool is_idle(const wire::Sample& sample) const;
  void announce_kernel_symbol(uint64_t address);
  void announce_binary(uint32_t id);
  void embed_binaries_of(uint32_t pid);

  perf_event_attr attr_;
  KernelSymbols symbols_;
  BinaryCatalog& catalog_;
  RecordWriter& writer_;
  StackScrubber scrubber_;
  wire::Record sample_record_;
  std::vector<bool> announced_symbols_;
  std::set<uint32_t> announced_binaries_;
  std::set<uint32_t> embedded_binaries_;
  std::map<uint32_t, std::set<uint32_t>> unembedded_by_pid_;
  std::map<uint32_t, std::map<uint32_t, uint64_t>> event_by_tid_and_cpu_;
  bool drops_duplicates_ = false;
  bool embeds_binaries_ = false;
  uint64_t throttles_ = 0;
};

}  // namespace flame
