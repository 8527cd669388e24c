#pragma once

#include <span>
#include <vector>

#include "agent/sampling/event_choice.h"
#include "agent/sampling/ring.h"

namespace flame {

// The ring for each sampled CPU: about a quarter of a second of samples, which is how long the
// agent may go unscheduled, but for all CPUs together no more than a sixteenth of the memory.
size_t choose_ring_bytes(const perf_event_attr& attr, size_t cpus, uint64_t board_memory_bytes);

// The open events of one recording, and the ring that they share on each CPU.
//
// Each ring belongs to an event of its own that no target's exit can hang up. Every online CPU
// has one, sampled or not, because a process may map its code on any of them.
class EventSet {
 public:
  // `ring_bytes` is halved until the locked-memory limit allows it. These all throw Error.
  EventSet(const EventPlan& plan, pid_t scope, std::vector<uint32_t> online, size_t ring_bytes,
           PerfKernel& kernel);

  // Samples a running process, with the threads and children that it makes from now on.
  void attach_process(pid_t pid);
  // Samples a child from its next exec.
  void attach_at_exec(pid_t pid);
  // Mappings are followed from construction; this begins the samples.
  void sample_whole_system();
  void stop();

  std::span<Ring> rings() { return rings_; }
  std::span<const UniqueFd> ring_fds() const { return ring_owners_; }
  const std::vector<Notice>& notices() const { return notices_; }
  // True if a thread may have both an inherited event and one of its own.
  bool may_sample_twice() const { return may_sample_twice_; }
  // All records dropped so far, on kernels that tell (6.0 on).
  std::optional<uint64_t> lost_records() const;
  bool may_hide_loss() const;

 private:
  int map_rings(size_t ring_bytes);
  bool is_sampled(uint32_t cpu) const;
  bool attach_thread(pid_t tid, bool at_exec);
  bool open_into_ring(const perf_event_attr& attr, pid_t tid, size_t ring);

  const EventPlan& plan_;
  pid_t scope_;
  std::vector<uint32_t> online_;
  PerfKernel& kernel_;
  std::vector<UniqueFd> ring_owners_;
  std::vector<RingMemory> memories_;
  std::vector<Ring> rings_;
  std::vector<UniqueFd> events_;
  std::vector<Notice> notices_;
  bool may_sample_twice_ = false;
};

}  // namespace flame
