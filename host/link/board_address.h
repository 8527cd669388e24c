#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace flame::host::link {

struct BoardAddress {
  static constexpr uint16_t kDefaultPort = 7000;

  bool is_local = false;  // The native agent, started for this one connection.
  std::string host;       // Lower case; an IPv6 address has no brackets.
  uint16_t port = kDefaultPort;

  // "local", "board:7000", "[fe80::1]:7000"
  std::string text() const;
};

// What is left out is left to ssh's config.
struct SshAddress {
  std::string user;
  std::string host;  // Perhaps an alias, so it keeps its case.
  std::optional<uint16_t> port;

  // "ssh://board", "ssh://root@[fe80::1]:2222"
  std::string text() const;
};

bool is_ssh_address(std::string_view text);

// Both throw UsageError.
BoardAddress parse_board_address(std::string_view text);
SshAddress parse_ssh_address(std::string_view text);

}  // namespace flame::host::link
