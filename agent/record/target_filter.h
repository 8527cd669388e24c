#pragma once

#include <sys/types.h>

#include <mutex>
#include <vector>

#include "agent/perf/ring.h"

namespace flame::agent::record {

// Selects the target's records from those of the whole system. It sees every fork, so it knows the
// target's descendants, and knows when an unrelated process reuses one of their pids.
class TargetFilter {
 public:
  // Sets the members to `roots` and their descendants, as /proc lists them now. If records may have
  // been lost since `doubt_since_ns`, a former member stays only if it was running before that.
  void find_members(const std::vector<pid_t>& roots, uint64_t doubt_since_ns = 0);
  // Adds a child that becomes a member at its exec.
  void await_exec_of(pid_t pid);
  void add_member(uint32_t pid) { settle(pid, true); }
  // Those that are running.
  std::vector<pid_t> members() const;

  // Turn this off while reading records among which forks may be missing. Only the processes that
  // find_members has just found are then certain not to have had their pids reused.
  void take_new_members(bool does) { takes_new_members_ = does; }
  // Takes every record, in order of time.
  bool admits(const perf::RingRecord& record);
  bool is_member(uint32_t pid) const { return members_.contains(pid); }
  // Any thread may call this. It asks /proc about a process whose fork has not been read yet.
  bool may_be_member(uint32_t pid) const;

 private:
  // One bit per pid, since a long recording sees most of them.
  class PidSet {
   public:
    bool contains(uint32_t pid) const { return pid < bits_.size() && bits_[pid]; }
    void set(uint32_t pid, bool is_in);

   private:
    std::vector<bool> bits_;
  };

  void settle(uint32_t pid, bool is_member);

  mutable std::mutex mutex_;  // The recorder's thread reads without locking.
  PidSet members_;
  PidSet strangers_;
  pid_t awaited_ = 0;
  bool takes_new_members_ = true;
};

}  // namespace flame::agent::record
