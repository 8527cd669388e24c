#pragma once

#include <string>

#include "host/cli/command_line.h"
#include "host/link/agent_link.h"

namespace flame::host::cli {

inline constexpr const char* kBoardHelp =
    "ssh://[user@]host[:port], an agent's host[:port], or local for this machine";

// What every command that talks to a board needs to reach it.
class BoardOptions {
 public:
  void declare(Arguments& arguments);
  // Throws UsageError if `board` is not a valid address, as open would.
  static void check_address(const std::string& board);
  link::AgentLink open(const std::string& board) const;

 private:
  std::string token_file_;
  std::string ssh_command_;
  std::string agent_dir_;
  std::string link_timeout_;
};

}  // namespace flame::host::cli
