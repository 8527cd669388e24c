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
  // For a command whose work may outlast the link. `note` is told when that goes and comes back.
  void declare_resumable(Arguments& arguments, std::function<void(std::string_view)> note,
                         bool may_prompt);
  // Throws UsageError if `board` is not a valid address, as open would.
  static void check_address(const std::string& board);
  link::AgentLink open(const std::string& board) const;

 private:
  link::ResumeSettings resume_settings(const std::string& link_timeout) const;

  std::string token_file_;
  std::string ssh_command_;
  std::string agent_dir_;
  std::string link_timeout_;
  std::string reconnect_time_;
  std::string reconnect_memory_;
  link::ResumeSettings resuming_;
};

}  // namespace flame::host::cli
