#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "common/base/unique_fd.h"

namespace flame::host::link {

// A program whose standard input and output are a socket. It is outside the host's process group,
// so Ctrl-C reaches only the host, which then ends the work in good order.
class ChildProcess {
 public:
  enum class Kind {
    kDetached,   // Has no terminal, and shares the host's standard error.
    kMayPrompt,  // Can be lent the terminal. Its standard error is captured.
  };

  // `command` starts with a path. Throws Error.
  ChildProcess(std::vector<std::string> command, Kind kind);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  // Gives it a few seconds to exit, as it should once the socket is closed, and then kills it.
  ~ChildProcess();

  base::UniqueFd take_socket() { return std::move(socket_); }
  base::UniqueFd copy_errors() const;

  // The kernel stops a background group that prompts. Lending the terminal only then, and not from
  // the start, leaves it to a pager that the host's output is piped to.
  bool has_stopped() const;
  // While it has the terminal, the group also stops at each write to its standard error. The caller
  // shows that text before resuming it, or a later prompt could reach the terminal first.
  void resume_on_terminal();
  void take_terminal_back();

  // Also ends what it has started, such as ssh's ProxyJump.
  void terminate() const;

 private:
  void stop_at_errors(bool on) const;

  pid_t pid_ = 0;
  base::UniqueFd socket_;
  base::UniqueFd errors_;
  base::UniqueFd lent_terminal_;
};

}  // namespace flame::host::link
