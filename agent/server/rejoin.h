// How a second login reaches an agent that has outlived its own: through an abstract Unix socket,
// which leaves no file behind. Such a socket has no permissions, so each end checks the other's
// user.
#pragma once

#include <optional>
#include <string>

#include "common/base/unique_fd.h"

namespace flame::agent::server {

struct LoginStreams {
  base::UniqueFd input;
  base::UniqueFd output;
  base::UniqueFd tether;  // The login lasts until this is closed.
};

// The socket never blocks. Throws Error.
base::UniqueFd listen_for_logins(const std::string& name);
// Nothing if no login of this user was waiting.
std::optional<LoginStreams> accept_login(int listener);

// Lends standard input and output to the agent that listens at `name`, and returns once that is
// done with them. False if this user has no such agent.
bool lend_stdio(const std::string& name);

}  // namespace flame::agent::server
