#pragma once

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>
#include <memory>
#include <optional>

#include "agent/server/session.h"
#include "common/net/secure_channel.h"

namespace flame::agent::server {

class ConnectionLimiter;

// Moves a Session's bytes over a socket or a pair of pipes. It lives for as long as it has I/O or
// work under way.
class Connection : public Link, public std::enable_shared_from_this<Connection> {
 public:
  // The handshake progress of a peer that has not yet authenticated.
  enum class Stage { kSilent, kAwaitingTurn, kAnswered };

  // A socket needs no `output`.
  Connection(boost::asio::io_context& io, base::UniqueFd input, base::UniqueFd output,
             Commands commands);
  ~Connection() override;

  // For a peer that something else, such as ssh, has authenticated.
  void start_trusted();
  // The session begins once the peer has shown, in bounded time and bytes, that it has the token.
  void start_secure(ConnectionLimiter& limiter, const net::SocketAddress& peer);
  // Answers the peer's first message, which is the expensive step of the handshake.
  void take_turn();
  // Lets a recording finish cleanly, then closes.
  void wind_down();
  // Logs `problem`, unless that is empty.
  void close(const std::string& problem);

  const std::string& peer() const { return peer_; }
  net::SocketAddress peer_address() const { return route_.host.value_or(net::SocketAddress()); }
  probes::HostPeer* host() { return session_ ? &session_->host() : nullptr; }
  Stage stage() const { return stage_; }
  bool is_stranger() const { return !session_ && !closed_; }
  bool failed() const { return failed_; }
  bool is_finished() const { return closed_ && !is_working(); }

  void send(std::string_view bytes) override;
  size_t unsent_bytes() const override { return unsent_bytes_; }
  void post(std::function<void()> task) override;
  std::shared_ptr<void> keep_alive() override;

 private:
  using Descriptor = boost::asio::posix::stream_descriptor;

  bool is_working() const { return session_ && session_->is_working(); }
  void read();
  // Closes the connection if `step` throws.
  void attempt(void (Connection::*step)(std::string_view), std::string_view bytes);
  void receive(std::string_view bytes);
  void receive_opening(std::string_view bytes);
  void receive_greeting();
  void do_handshake(std::string_view bytes);
  std::string decrypt(std::string_view bytes);
  void converse(std::string_view plaintext);
  void watch_host();
  void on_silence(std::chrono::milliseconds time);
  // Tells the host why, and winds down.
  void dismiss(const std::string& problem);
  void log(const std::string& problem);
  void queue(std::string_view bytes);
  void write();
  // Replaces the previous deadline.
  void set_deadline(std::chrono::milliseconds time, std::function<void()> action);
  void close_if_wound_down();

  boost::asio::io_context& io_;
  Descriptor input_;
  Descriptor output_;
  boost::asio::steady_timer deadline_;
  Commands commands_;
  std::string peer_ = "standard input";
  probes::HostRoute route_;
  ConnectionLimiter* limiter_ = nullptr;
  Stage stage_ = Stage::kSilent;
  std::string opening_;
  size_t handshake_bytes_ = 0;
  int64_t handshake_cpu_ns_ = 0;
  std::optional<net::SecureChannel> channel_;
  std::array<char, 4096> read_buffer_{};
  std::chrono::milliseconds timeout_{};
  std::string queued_;
  std::string writing_;
  size_t written_bytes_ = 0;
  std::atomic<size_t> unsent_bytes_ = 0;
  bool winding_down_ = false;
  bool closed_ = false;
  bool failed_ = false;
  std::unique_ptr<Session> session_;
};

}  // namespace flame::agent::server
