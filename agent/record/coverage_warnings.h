#pragma once

#include <map>
#include <set>
#include <string>

#include "agent/output/record_writer.h"
#include "agent/perf/ring.h"

namespace flame::agent::record {

// Warns, once for each cause, when the kernel leaves something out of a recording.
class CoverageWarnings {
 public:
  CoverageWarnings(bool has_per_thread_events, output::RecordWriter& writer)
      : has_per_thread_events_(has_per_thread_events), writer_(writer) {}

  // Takes every record that is not a sample. Returns false for a misleading one.
  bool admits(const perf::RingRecord& record);
  void on_lost_mappings();
  void on_cpu_online(uint32_t cpu);

 private:
  struct Exec {
    uint32_t cpu = 0;
    std::string name;
  };

  bool admits_exit(const perf::RingRecord& record);

  bool has_per_thread_events_;
  output::RecordWriter& writer_;
  std::map<uint32_t, Exec> unmapped_execs_;  // By pid, until the new program's first mapping.
  std::set<uint32_t> told_cpus_;
  bool told_of_mappings_ = false;
  bool told_of_privilege_ = false;
};

}  // namespace flame::agent::record
