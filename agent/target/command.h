#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "agent/os/reaper.h"
#include "common/base/unique_fd.h"

namespace flame::agent::target {

// A child process that pauses before exec, so that events can be opened on it first. Its parent is
// a Reaper, which kills it and all its descendants however the agent exits.
class Command {
 public:
  enum class Stdio { kCaptured, kInherited, kOutputToStandardError };
  struct Status {
    bool signalled = false;
    int number = 0;  // The exit code, or the signal.
    // These include the children that it reaped.
    uint64_t user_ns = 0;
    uint64_t system_ns = 0;
  };
  // For a program of which nothing may remain. Even if it exits by itself, all its descendants are
  // killed, and then its directory is removed.
  struct Visit {
    int program = -1;  // The file to run. The first word is then only its name.
    int input = -1;
    std::string directory;  // To work in. Empty for /proc, where no file can be made.
  };

  // It has the agent's environment but for `variables`, each of which is NAME=VALUE.
  Command(std::vector<std::string> words, Stdio stdio, std::vector<std::string> variables = {},
          const Visit* visit = nullptr);

  // Throws Error if the exec fails.
  void start();
  // The same, but returns the exec's errno, or 0.
  int try_start();
  // Asks it and its process group to exit, and a second later kills them and all its descendants. A
  // command that exited by itself may leave a daemon running outside its group.
  void end() { reaper_.reset(); }

  pid_t pid() const { return pid_; }
  pid_t reaper_pid() const { return reaper_ ? reaper_->pid() : 0; }
  std::optional<Status> status() const;
  // Readable once it has exited.
  int exit_fd() const { return reports_.get(); }
  // -1 if output is not captured, or has reached end of file.
  int output_fd() const { return output_.get(); }
  // Never blocks. Empty if there is nothing to read.
  std::string read_output();

 private:
  std::string program_;
  pid_t pid_ = 0;
  base::UniqueFd gate_;
  base::UniqueFd output_;
  base::UniqueFd reports_;  // From the reaper: the pid, and later the Status.
  std::optional<os::Reaper> reaper_;
};

}  // namespace flame::agent::target
