#pragma once

#include <chrono>
#include <functional>
#include <stop_token>
#include <string>
#include <string_view>

#include "common/base/error.h"
#include "host/link/transport.h"

namespace flame::host::link {

// The agent closed the link or fell silent.
class LinkLost : public base::Error {
 public:
  using base::Error::Error;
};

// The user would wait no longer for the agent.
class Abandoned : public base::Error {
 public:
  using base::Error::Error;
};

// Whether anything crosses a link. One that is down may still come back.
enum class LinkState { kUp, kDown };

// How long both ends wait for a broken link to come back, unless the user says.
inline constexpr std::chrono::seconds kDefaultReconnectTime{120};

// What the user asks of a link that is to outlast an outage.
struct ResumeSettings {
  std::chrono::seconds patience{};  // 0: it is not to.
  uint64_t memory_bytes = 0;        // On the board. 0: the agent chooses.
  bool may_prompt = false;          // Whether ssh may have the terminal for a password.
  std::function<void(std::string_view)> note;
};

// Trying to reach the agent again would be in vain.
class CannotResume : public base::Error {
 public:
  using base::Error::Error;
};

// Opens another stream to the same agent, on any thread. Throws CannotResume, or another Error if
// it may work later. `socket_name` is as in wire::ResumeTerms.
using Redial = std::function<Transport(const std::string& socket_name, const std::stop_token&)>;

}  // namespace flame::host::link
