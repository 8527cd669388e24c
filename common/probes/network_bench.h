// What the network probe's plain connection carries. After the greeting the agent leads, and the
// host, or for loopback another thread of the agent, follows its orders.
#pragma once

#include <string_view>
#include <vector>

#include "common/net/plain_socket.h"

namespace flame::probes {

// The host shows one half of a ticket and the agent answers with the other, so that neither end
// sends its traffic to a stranger.
inline constexpr size_t kTicketBytes = 32;
// Holds the version. No TLS record starts with its first byte.
inline constexpr std::string_view kGreetingStart = "flamenet1 ";
inline constexpr size_t kGreetingBytes = kGreetingStart.size() + kTicketBytes;

// In hex, so that a board cannot have the host say something of the board's choice to a service.
std::string greeting_for(std::string_view ticket);
std::string answer_for(std::string_view ticket);
// Takes as long wherever they differ.
bool is_greeting_for(std::string_view ticket, std::string_view heard);

inline constexpr size_t kBlockBytes = 128 << 10;
inline constexpr uint64_t kDefaultTransferMs = 7'000;
inline constexpr uint64_t kLongestTransferMs = 3'600'000;

// One direction's run. Both ends come to know all of it.
struct Transfer {
  uint64_t sent_bytes = 0;
  std::optional<uint64_t> retransmits;

  // By the receiver's count and clock.
  uint64_t received_bytes = 0;
  uint64_t elapsed_ns = 0;
  uint64_t compared_bytes = 0;
  uint64_t wrong_blocks = 0;
  uint64_t interval_ns = 0;
  std::vector<uint64_t> interval_bytes;
};

// Where the follower sees its own end. Anything between the two that relays or translates shows as
// a difference from what the leader sees.
struct FollowerEnd {
  in6_addr ip{};
  uint64_t port = 0;
};

// The leader's orders. These and `follow_orders` throw Error.
FollowerEnd ask_follower_end(net::PlainSocket& socket);
uint64_t time_round_trip_ns(net::PlainSocket& socket);
Transfer send_to_follower(net::PlainSocket& socket, uint64_t time_ms);
Transfer receive_from_follower(net::PlainSocket& socket, uint64_t time_ms);
void dismiss_follower(net::PlainSocket& socket);

// Until dismissed. It takes one transfer each way at most, of up to `longest_ms`.
void follow_orders(net::PlainSocket& socket, uint64_t longest_ms);

}  // namespace flame::probes
