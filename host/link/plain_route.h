#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace flame {

// Where the host may make a second, plain connection to a board. It follows from what the user
// gave, and never from what the board says.
struct PlainRoute {
  std::string host;         // A name or a numeric address.
  uint16_t agent_port = 0;  // 0 unless the conversation itself is over TCP.
};

// May take a moment, on any thread. Throws Error, with the remedy, where there is no route.
using PlainRouteFinder = std::function<PlainRoute()>;

}  // namespace flame
