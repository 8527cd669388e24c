#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>

namespace flame::agent::marked_memory {

// Finds the agent's number for a thread of a process in another pid namespace.
class ThreadIds {
 public:
  // `inner_pid` is the process's own number for itself.
  ThreadIds(pid_t pid, uint32_t inner_pid);

  void on_fork(uint32_t tid, uint64_t time_ns);
  void on_exit(uint32_t tid, uint64_t time_ns);
  // `time_ns` is one at which it ran. Nothing if it has gone, and several threads could be it.
  std::optional<uint32_t> find(uint32_t inner_tid, uint64_t time_ns);
  void forget_exits_before(uint64_t time_ns);

 private:
  struct Thread {
    uint32_t inner_tid = 0;  // 0 if it had gone before /proc was asked.
    uint64_t born_ns = 0;
    uint64_t exited_ns = UINT64_MAX;
  };

  pid_t pid_;
  uint32_t inner_pid_;
  std::map<uint32_t, Thread> threads_;  // Without the first.
  std::map<uint32_t, uint32_t> by_inner_tid_;
};

}  // namespace flame::agent::marked_memory
