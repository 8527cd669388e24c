#pragma once

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>
#include <memory>
#include <optional>

#include "agent/server/rejoin.h"
#include "agent/server/replay_buffer.h"
#include "agent/server/session.h"
#include "common/net/secure_channel.h"

namespace flame::agent::server {

class ConnectionLimiter;

// Moves a Session's bytes over a socket or a pair of pipes. It lives for as long as it has I/O or
// work under way. If its host has asked for that, it outlasts the socket, and takes over the one
// of a later connection that shows the same secret.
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
  // For a later login, which may only resume the conversation of `first`.
  void start_rejoining(std::shared_ptr<Connection> first, base::UniqueFd tether);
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
  bool is_resumable() const { return replay_ && !closed_ && !winding_down_; }
  bool holds_secret(std::string_view secret) const;

  void send(std::string_view bytes) override;
  size_t unsent_bytes() const override { return unsent_bytes_; }
  size_t backlog_bytes() const override { return backlog_bytes_; }
  size_t outage_allowance() const override { return is_cut_off_ ? allowance_bytes_ : 0; }
  void on_hello(const wire::HostHello& hello) override;
  void acknowledge(uint64_t received_bytes) override;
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
  void accept_terms(const wire::ResumeTerms& terms);
  void await_login();
  void take_over(Connection& later, uint64_t received_bytes);
  void announce_resumable(uint64_t requests);
  void on_stream_ended(const std::string& problem);
  void drop_stream();
  void set_cut_off(bool is_cut_off);
  void watch_host();
  void on_silence(std::chrono::milliseconds time);
  // Tells the host why, and winds down.
  void dismiss(const std::string& problem);
  void log(const std::string& problem);
  // Encrypts and queues.
  void transmit(std::string_view bytes);
  void transmit_from_replay();
  void count_unsent();
  void ask_for_more();
  void queue(std::string_view bytes);
  void write();
  // Replaces the previous deadline.
  void set_deadline(std::chrono::milliseconds time, std::function<void()> action);
  void close_if_wound_down();

  boost::asio::io_context& io_;
  Descriptor input_;
  Descriptor output_;
  base::UniqueFd tether_;
  // Handlers of an earlier stream may still be due.
  unsigned streams_dropped_ = 0;
  boost::asio::steady_timer deadline_;
  Commands commands_;
  std::string peer_ = "standard input";
  probes::HostRoute route_;
  ConnectionLimiter* limiter_ = nullptr;
  Stage stage_ = Stage::kSilent;
  std::string opening_;
  size_t handshake_bytes_ = 0;
  int64_t handshake_cpu_ns_ = 0;
  std::unique_ptr<net::SecureChannel> channel_;
  std::array<char, 4096> read_buffer_{};
  std::chrono::milliseconds timeout_{};
  std::string queued_;
  std::string writing_;
  size_t written_bytes_ = 0;
  size_t queued_bytes_ = 0;  // Of those two, not yet written.
  std::atomic<size_t> unsent_bytes_ = 0;
  std::atomic<size_t> backlog_bytes_ = 0;

  wire::ResumeTerms terms_;
  std::optional<ReplayBuffer> replay_;
  Descriptor logins_;
  std::shared_ptr<Connection> first_;
  size_t allowance_bytes_ = 0;
  size_t excused_bytes_ = 0;  // Unsent, but not backlog.
  std::atomic<bool> is_cut_off_ = false;
  bool has_said_leaving_ = false;

  bool winding_down_ = false;
  bool closed_ = false;
  bool failed_ = false;
  std::unique_ptr<Session> session_;
};

}  // namespace flame::agent::server
