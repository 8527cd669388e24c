#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/perf/ring.h"
#include "common/base/unique_fd.h"

namespace flame::agent::triggers {

// Tells when processes end that are not the agent's children. Their status can be read only until
// their parents reap them, so a pidfd wakes the agent at once, from Linux 5.3.
class ExitWatch {
 public:
  struct Exit {
    uint32_t pid = 0;
    std::string name;
    std::optional<int> status;  // As wait(2) gives it.
  };

  // With `follows_forks`, a process and its forks are one service, as with a daemon or its workers.
  // That ends with the last of them, or whenever one crashes. Each pidfd is added to `epoll`.
  ExitWatch(int epoll, bool follows_forks) : epoll_(epoll), follows_forks_(follows_forks) {}

  void add_running(const std::vector<pid_t>& pids);
  void add_started(uint32_t pid, const std::string& name) { add(pid, name, next_service_++); }
  bool has(uint32_t pid) const { return processes_.contains(pid); }
  bool is_empty() const { return processes_.empty(); }

  // Takes the target's records, other than samples.
  void on_record(const perf::RingRecord& record);
  // Call it at once for the data of each event from `epoll`.
  void look_at(uint32_t pid);
  void look_at_all();
  // The rings must have been read up to `time_ns`, since a process may have forked just before.
  std::vector<Exit> take_exits(uint64_t time_ns);

 private:
  struct Process {
    std::string name;
    uint64_t service = 0;
    bool is_fork = false;
    std::optional<uint64_t> start_ticks;
    bool shows_status = false;
    base::UniqueFd pidfd;
    uint64_t gone_ns = UINT64_MAX;
    std::optional<int> status;
  };

  void add(uint32_t pid, const std::string& name, uint64_t service, bool is_fork = false);
  // Returns whether it was the last of its service.
  bool remove(uint32_t pid);

  int epoll_;
  bool follows_forks_;
  std::map<uint32_t, Process> processes_;
  std::map<uint64_t, size_t> service_sizes_;
  uint64_t next_service_ = 0;
  uint64_t next_look_ns_ = 0;
  bool has_gone_ = false;
};

}  // namespace flame::agent::triggers
