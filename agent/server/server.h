#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace flame::agent::server {

inline constexpr uint16_t kDefaultPort = 7000;

struct ListenAddress {
  std::string address;  // Numeric. Empty for all addresses, IPv6 and IPv4.
  uint16_t port = kDefaultPort;
};

// Whether a host may have the agent run a command.
enum class Commands { kRun, kRefuse };

// Serves hosts that have the token until SIGINT, SIGTERM or SIGHUP. `on_listening` is told what
// was bound. Throws Error if it cannot listen.
void serve_tcp(const ListenAddress& where, const std::string& token, Commands commands,
               const std::function<void(const ListenAddress&)>& on_listening);

// Serves one host on standard input and output. False if the conversation broke down.
bool serve_stdio(Commands commands);
// Lets the host on standard input and output resume with the agent that it told to wait at `name`.
// False if there is none.
bool rejoin_stdio(const std::string& name);

// "10.0.0.2:7000" or "[::1]:7000".
std::string format_address(const ListenAddress& where);

}  // namespace flame::agent::server
