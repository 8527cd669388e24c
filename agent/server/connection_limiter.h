#pragma once

#include <list>
#include <memory>
#include <vector>

#include "agent/server/connection.h"

namespace flame::agent::server {

// The connections of a listening agent. It limits what unauthenticated peers may cost in
// connections, CPU time and log lines. When one must wait or be dropped, it is taken from the
// address that has the most connections, so that a flood harms only its sender.
class ConnectionLimiter {
 public:
  // Charges the CPU time of its own lifetime to unauthenticated peers, and adds it to `total_ns`.
  class Meter {
   public:
    Meter(ConnectionLimiter& limiter, int64_t& total_ns);
    Meter(const Meter&) = delete;
    Meter& operator=(const Meter&) = delete;
    ~Meter();

   private:
    ConnectionLimiter& limiter_;
    int64_t& total_ns_;
    uint64_t start_ns_;
  };

  ConnectionLimiter(boost::asio::io_context& io, std::string token, Commands commands);

  void admit(base::UniqueFd socket, const net::SocketAddress& peer);
  // False if there is none.
  bool drop_pending_peer();
  void wind_down();

  const std::string& token() const { return token_; }
  // Lets waiting connections continue their handshakes, as far as the CPU budget allows.
  void give_turns();
  // Returns the cost of a handshake that succeeded.
  void refund(int64_t cpu_ns) { credit_ns_ += cpu_ns; }
  // Takes the socket if some network test waits for that greeting.
  bool take_plain(std::string_view greeting, base::UniqueFd& socket);
  // Null if no conversation may be resumed with that secret.
  std::shared_ptr<Connection> find_holder_of(std::string_view secret);
  // Why no more hosts can be served; empty if there is room.
  std::string reason_to_refuse_host();
  void log_stranger(const std::string& line);

 private:
  struct PendingPeer {
    std::shared_ptr<Connection> connection;
    size_t from_its_address = 0;
  };

  // Both give the oldest first.
  std::vector<std::shared_ptr<Connection>> connections();
  std::vector<PendingPeer> strangers();
  std::shared_ptr<Connection> next_in_turn();
  void earn_credit();

  boost::asio::io_context& io_;
  std::string token_;
  Commands commands_;
  size_t max_strangers_;
  std::list<std::weak_ptr<Connection>> connections_;
  boost::asio::steady_timer next_turn_;
  bool awaits_next_turn_ = false;
  int64_t credit_ns_;
  uint64_t credited_at_ns_ = 0;
  uint64_t log_period_ends_ns_ = 0;
  size_t logged_lines_ = 0;
};

}  // namespace flame::agent::server
