#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "agent/perf/cpu_hotplug.h"
#include "agent/perf/event_choice.h"
#include "agent/perf/ring.h"

namespace flame::agent::perf {

// The open events of one recording, and the ring that they share on each CPU.
//
// Each ring belongs to a dedicated event, so that it survives the target's exit and CPU hotplug.
// Every CPU has one, sampled or not and online or not, because a process may map its code on any of
// them. Expendable events have a second row of rings. Sideband records (mappings, names, forks and
// exits) have the last row, so that a flood of samples cannot displace them.
class EventSet {
 public:
  struct OpenEvent {
    base::UniqueFd fd;
    const EventSource* source;  // Null for an event that only delivers sideband records.
    pid_t tid;
    size_t ring;
  };

  // `ring_bytes` is halved until the locked-memory limit allows it. These all throw Error.
  EventSet(const EventPlan& plan, std::vector<uint32_t> cpus, size_t ring_bytes,
           PerfKernel& kernel);

  // Samples a running process, with the threads and children that it makes from now on.
  void attach_process(pid_t pid);
  // Closes the events of threads that have ended, along with all that inherited them.
  void close_ended_threads();
  // Samples a child from its next exec.
  void attach_at_exec(pid_t pid);
  // Opens the sources that are not tied to a thread. If the plan follows every process, that began
  // at construction. Another call replaces them, with the sources as they are then.
  void open_cpu_wide();
  // Reopens those on each CPU that has come online since the last call, and returns these CPUs.
  std::vector<uint32_t> follow_hotplug();
  // Switches between the fast and the slow source. The fast one is enabled first.
  void set_pace(EventSource::Pace pace);
  void stop();
  // Call periodically during slow work, so that no ring overflows. See Ring::set_aside.
  void make_room();

  std::span<Ring> rings() { return rings_; }
  std::span<const base::UniqueFd> ring_fds() const { return ring_owners_; }
  // The rings that take samples, row by row.
  std::span<Ring> sample_rings() {
    return rings().first(sideband_row_ != 0 ? sideband_row_ : rings_.size());
  }
  // Every ring, if samples and mappings share them.
  std::span<const base::UniqueFd> sideband_ring_fds() const {
    return ring_fds().subspan(sideband_row_);
  }
  uint32_t cpu_of(size_t ring) const { return cpus_[ring % cpus_.size()]; }
  size_t ring_bytes() const { return ring_bytes_; }
  std::span<const OpenEvent> open_events() const { return events_; }
  const std::vector<output::Notice>& notices() const { return notices_; }
  // By the id in a sample. An inherited event reports its parent's.
  const std::map<uint64_t, const EventSource*>& sources_by_id() const { return sources_by_id_; }
  // A lookup that any thread may call. Null for an unknown id.
  const EventSource* source_of(uint64_t id) const;
  // True if a thread may have both an inherited event and one of its own.
  bool may_sample_twice() const { return may_sample_twice_; }
  // The number of records dropped so far, if the kernel reports it (Linux 6.0 and later).
  std::optional<uint64_t> lost_records() const;
  bool may_hide_loss() const;
  bool is_loss_of_expendables(const RingRecord& record) const;
  bool may_hide_sideband_loss() const;
  // True if a ring for mappings has been too full for one since it was last read.
  bool sideband_ring_was_full();
  bool is_sideband_loss(const RingRecord& record) const;
  // Also true if mappings share a ring with samples.
  bool may_be_sideband_loss(const RingRecord& record) const {
    return record.type == PERF_RECORD_LOST && (sideband_row_ == 0 || is_sideband_loss(record));
  }

 private:
  int map_ring(uint32_t cpu, size_t bytes);
  int map_rings(size_t ring_bytes, bool is_short_of_memory);
  bool is_sampled(uint32_t cpu) const;
  uint64_t lost_by(const OpenEvent& event) const;
  void follow_system_on(size_t ring);
  void open_cpu_wide_on(size_t ring);
  bool attach_thread(pid_t tid, bool at_exec);
  bool open_into_ring(const perf_event_attr& attr, const EventSource* source, pid_t tid,
                      size_t ring);
  std::vector<base::UniqueFd> open_on_demand(const EventSource& source, pid_t tid);
  // None if the thread has exited, or for kEveryThread if the CPU is offline.
  base::UniqueFd open_event(const perf_event_attr& attr, const EventSource* source, pid_t tid,
                            size_t ring);

  const EventPlan& plan_;
  std::vector<uint32_t> cpus_;
  PerfKernel& kernel_;
  std::vector<base::UniqueFd> ring_owners_;
  std::vector<RingMemory> memories_;
  std::vector<Ring> rings_;
  std::vector<CpuWatch> watches_;  // By ring, if any event is for every thread.
  std::vector<OpenEvent> events_;
  uint64_t lost_by_replaced_ = 0;
  mutable std::mutex sources_mutex_;  // The recorder's thread reads without locking.
  std::map<uint64_t, const EventSource*> sources_by_id_;
  std::deque<uint64_t> passing_ids_;  // Of on-demand events for every thread, oldest first.
  std::vector<output::Notice> notices_;
  size_t ring_bytes_ = 0;
  size_t sideband_row_ = 0;  // Where the rings for mappings start.
  bool may_sample_twice_ = false;
};

}  // namespace flame::agent::perf
