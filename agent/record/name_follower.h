#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "agent/perf/ring.h"
#include "agent/record/target_filter.h"
#include "agent/record/triggers/trigger_watch.h"
#include "agent/target/target.h"

namespace flame::agent::record {

// Adds to the target each process that takes the name of --name, as a restarted service does.
// Root's agent sees every exec, and so misses nothing. Another has to look in /proc.
class NameFollower {
 public:
  struct Newcomer {
    pid_t pid = 0;
    bool was_seen_starting = false;  // So the rings have its mappings.
  };

  // `filter` is null if the rings have only the target's records.
  NameFollower(std::string name, target::Target& target, TargetFilter* filter,
               triggers::TriggerWatch& triggers)
      : name_(std::move(name)), target_(target), filter_(filter), triggers_(triggers) {}

  // Takes any process's PERF_RECORD_COMM, before the filter does.
  void on_comm(const perf::RingRecord& record);
  // Call when records may have been lost.
  void look_again() { looks_at_all_ = true; }
  // The recorder should wake by then.
  uint64_t next_poll_ns() const { return next_poll_ns_; }
  // Call it whenever the rings have been read. The caller attaches to these, and describes them.
  std::vector<Newcomer> poll(uint64_t time_ns);

 private:
  bool has_name(pid_t pid, const std::string& comm) const;
  void look_in_proc(uint64_t time_ns);

  std::string name_;
  target::Target& target_;
  TargetFilter* filter_;
  triggers::TriggerWatch& triggers_;
  std::vector<Newcomer> newcomers_;
  std::map<pid_t, uint64_t> first_seen_ns_;
  pid_t last_revisited_ = 0;
  uint64_t looked_ns_ = 0;
  uint64_t next_poll_ns_ = 0;
  bool looks_at_all_ = true;  // One may have started while the agent did.
};

}  // namespace flame::agent::record
