#include "agent/record/coverage_warnings.h"

#include <utility>

#include "agent/perf/perf_records.h"

namespace flame::agent::record {

bool CoverageWarnings::admits(const perf::RingRecord& record) {
  if (record.type == PERF_RECORD_EXIT) return admits_exit(record);
  if (record.type == PERF_RECORD_LOST) unmapped_execs_.clear();
  if (record.type == PERF_RECORD_MMAP2) unmapped_execs_.erase(perf::parse_origin(record).pid);
  if (record.type != PERF_RECORD_COMM) return true;
  const wire::ThreadName comm = perf::parse_comm(record);
  if (comm.exec()) unmapped_execs_[comm.pid()] = {perf::parse_origin(record).cpu, comm.name()};
  return true;
}

// An exec that changes privilege takes a process's events away, and the kernel reports that as an
// exit, before the new program is mapped. In another CPU's ring, the mappings may have been lost.
bool CoverageWarnings::admits_exit(const perf::RingRecord& record) {
  const uint32_t pid = perf::parse_fork(record).pid();
  const auto exec = unmapped_execs_.extract(pid);
  if (!exec || exec.mapped().cpu != perf::parse_origin(record).cpu) return true;
  if (!has_per_thread_events_) return false;
  if (std::exchange(told_of_privilege_, true)) return true;
  writer_.add_notice({"privileged-exec",
                      "the kernel stopped measuring process " + std::to_string(pid) +
                          " as it started " + exec.mapped().name +
                          ", as it does for a set-user-ID, privileged or unreadable program; use "
                          "-a, or -p once it runs"});
  return true;
}

void CoverageWarnings::on_lost_mappings() {
  if (std::exchange(told_of_mappings_, true)) return;
  writer_.add_notice({"mappings-lost",
                      "processes started or mapped code faster than the agent could follow, so "
                      "some may have no names or their parent's; raise -m"});
}

void CoverageWarnings::on_cpu_online(uint32_t cpu) {
  if (!told_cpus_.insert(cpu).second) return;
  writer_.add_notice({"cpu-hotplug", "CPU " + std::to_string(cpu) +
                                         " came online during the recording; each time, up to a "
                                         "second of its work is missing"});
}

}  // namespace flame::agent::record
