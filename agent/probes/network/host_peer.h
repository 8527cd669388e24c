#pragma once

#include <mutex>

#include "common/net/plain_socket.h"
#include "proto/network.pb.h"

namespace flame::agent::probes {

// How the host of a conversation reaches this board.
struct HostRoute {
  net::SocketAddress own =
      net::SocketAddress::loopback();  // With the agent's port, if it listens on one.
  std::optional<net::SocketAddress> host;
};

// For a conversation on standard input: what ssh says of it, or else loopback.
HostRoute route_of_login();

// The host that asked for a benchmark, from which the network probe gets a plain connection.
class HostPeer {
 public:
  using Invite = std::function<void(const wire::NetworkOffer&)>;

  HostPeer(const HostRoute& route, Invite invite) : route_(route), invite_(std::move(invite)) {}

  // Uses the agent's own port if it has one and `port` is 0; another is closed again before this
  // returns. Throws Error, with the cause and the remedy.
  net::PlainSocket await_connection(uint16_t port, const net::StopCheck& check);
  // Why the host gave up a connection that it had made, if it says so within a moment.
  std::optional<std::string> await_refusal(const net::StopCheck& check);

  // From the server's thread.
  void take_refusal(const std::string& text);
  // A connection has said `greeting`. If that shows the ticket, `socket` is taken.
  bool admit(std::string_view greeting, base::UniqueFd& socket);

 private:
  class ExtraPort;

  base::UniqueFd await_admission(ExtraPort* extra, const net::StopCheck& check);
  // Forgets the last test; with no ticket, nobody is admitted.
  void expect(std::string ticket);

  HostRoute route_;
  Invite invite_;
  std::mutex mutex_;
  std::string ticket_;
  base::UniqueFd admitted_;
  std::optional<std::string> refusal_;
};

}  // namespace flame::agent::probes
