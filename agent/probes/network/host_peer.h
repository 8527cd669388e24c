#pragma once

#include <mutex>

#include "proto/network.pb.h"
#include "common/net/plain_socket.h"

namespace flame {

// How the host of a conversation reaches this board.
struct HostRoute {
  SocketAddress own = SocketAddress::loopback();  // With the agent's port, if it listens on one.
  std::optional<SocketAddress> host;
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
  PlainSocket await_connection(uint16_t port, const StopCheck& check);
  // Why the host gave up a connection that it had made, if it says so within a moment.
  std::optional<std::string> await_refusal(const StopCheck& check);

  // From the server's thread.
  void take_refusal(const std::string& text);
  // A connection has said `greeting`. If that shows the ticket, `socket` is taken.
  bool admit(std::string_view greeting, UniqueFd& socket);

 private:
  class ExtraPort;

  UniqueFd await_admission(ExtraPort* extra, const StopCheck& check);
  // Forgets the last test; with no ticket, nobody is admitted.
  void expect(std::string ticket);

  HostRoute route_;
  Invite invite_;
  std::mutex mutex_;
  std::string ticket_;
  UniqueFd admitted_;
  std::optional<std::string> refusal_;
};

}  // namespace flame
