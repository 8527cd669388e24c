#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "proto/unique_fd.h"

namespace flame {

// Lifts RLIMIT_NOFILE as far as allowed. Commands still start with the original limit.
void raise_descriptor_limit();

// A child that waits before its exec, so that events can be opened on it first. It is killed if
// the thread that made it dies.
class Command {
 public:
  enum class Stdio { kCaptured, kInherited, kOutputToStandardError };
  struct Status {
    bool signalled = false;
    int number = 0;  // The exit code, or the signal.
  };

  Command(std::vector<std::string> words, Stdio stdio);
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  ~Command() { end(); }

  // Throws Error if the exec fails.
  void start();
  // Asks it and its process group to end, and kills what is left a second later.
  void end();

  pid_t pid() const { return pid_; }
  std::optional<Status> status() const;
  // Readable once it has exited; -1 before Linux 5.3.
  int exit_fd() const { return exit_.get(); }
  // -1 where output is not captured, and after its end.
  int output_fd() const { return output_.get(); }
  // Never blocks. Empty if there is nothing to read.
  std::string read_output();

 private:
  std::string program_;
  pid_t pid_ = 0;
  bool has_own_group_ = true;
  UniqueFd gate_;
  UniqueFd output_;
  UniqueFd exit_;
};

}  // namespace flame
