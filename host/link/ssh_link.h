#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "host/link/agent_link.h"
#include "host/link/board_address.h"

namespace flame::host::link {

struct SshSettings {
  std::string command;    // For the shell, such as "ssh -i key".
  std::string agent_dir;  // On the board. The agent is kept in a private directory below it.
  std::chrono::seconds link_timeout;
  std::function<void(std::string_view)> note;
  // What ssh and the board write to standard error, in any pieces.
  std::function<void(std::string_view)> on_errors;
  ResumeSettings resuming;
};

// In one login: finds the board's architecture, uploads its agent unless that is there already,
// and starts it on the login's standard input and output. Throws Error.
AgentLink open_ssh_link(const SshAddress& board, const SshSettings& settings);

}  // namespace flame::host::link
