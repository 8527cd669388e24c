#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

#include "proto/control.pb.h"

namespace flame::agent::target {

// The kernel cuts a thread's name to this.
inline constexpr size_t kCommBytes = 15;

// What a request asks to profile.
class Target {
 public:
  // Throws Error if a pid or name matches no process. A target that `outlives_name` instead waits
  // for a process of that name, and never exits.
  explicit Target(const wire::StartRecording& request, bool outlives_name = false);

  bool follows_name() const { return follows_name_; }
  // Why nothing is recorded yet, if that is so.
  const std::string& waiting_text() const { return waiting_text_; }
  // Adds a process that has taken the name, and forgets those that have exited.
  void add_started(pid_t pid);

  bool is_whole_system() const { return whole_system_; }
  // The running processes that were asked for by pid or name, and their children. A process that
  // has reused such a pid is never included.
  std::vector<pid_t> pids() const;
  // Those asked for, running or not.
  std::vector<pid_t> named_pids() const;
  // True once there were such processes, and all have exited.
  bool has_exited() const;
  // Throws Error if they have exited, as they may while a slow board prepares to record.
  void require_running() const;
  bool has_reused_pid() const;
  const std::string& description() const { return description_; }

 private:
  void add_pid(uint32_t number);
  void add_named(const std::string& name);
  std::string describe(const wire::StartRecording& request) const;

  std::map<pid_t, uint64_t> start_ticks_;
  // Those already running; they do not keep the recording going.
  std::map<pid_t, uint64_t> children_;
  bool whole_system_ = false;
  bool follows_name_ = false;
  std::string description_;
  std::string waiting_text_;
};

}  // namespace flame::agent::target
