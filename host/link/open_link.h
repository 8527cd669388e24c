#pragma once

#include <functional>
#include <optional>
#include <string>

#include "host/link/agent_link.h"
#include "host/link/board_address.h"

namespace flame::host::link {

// The callbacks through which finding a token talks to the user.
struct TokenDialog {
  // Nothing where there is no terminal to ask on.
  std::function<std::optional<std::string>(const std::string& prompt)> ask;
  std::function<void(const std::string&)> warn;
};

// The token is the one in `token_file` or FLAME_TOKEN, else the one remembered for this board,
// else asked for, and remembered once the agent has taken it.
AgentLink open_link(const BoardAddress& board, const std::string& token_file,
                    const TokenDialog& dialog, std::chrono::seconds timeout,
                    const ResumeSettings& resuming = {});

}  // namespace flame::host::link
