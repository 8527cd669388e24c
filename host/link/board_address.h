#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace flame {

struct BoardAddress {
  static constexpr uint16_t kDefaultPort = 7000;

  bool is_local = false;  // The native agent, started for this one connection.
  std::string host;       // Lower case; an IPv6 address has no brackets.
  uint16_t port = kDefaultPort;

  // "local", "board:7000", "[fe80::1]:7000"
  std::string text() const;
};

// Throws UsageError.
BoardAddress parse_board_address(std::string_view text);

}  // namespace flame
