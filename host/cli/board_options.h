#pragma once

#include <string>

#include "host/cli/command_line.h"
#include "host/link/agent_link.h"

namespace flame {

inline constexpr const char* kBoardHelp = "host[:port], [v6]:port, or local for this machine";

// What every command that talks to a board needs to reach it.
class BoardOptions {
 public:
  void declare(Arguments& arguments);
  AgentLink open(const std::string& board) const;

 private:
  std::string token_file_;
};

}  // namespace flame
