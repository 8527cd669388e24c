#pragma once

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>
#include <memory>
#include <optional>

#include "agent/server/session.h"
#include "proto/secure_channel.h"

namespace flame {

// Moves a Session's bytes over a socket or a pair of pipes. It lives for as long as it has I/O or
// a recording under way.
class Connection : public Link, public std::enable_shared_from_this<Connection> {
 public:
  // Is shown a network test's greeting, and takes the socket if some test waits for that one.
  using PlainTaker = std::function<bool(std::string_view greeting, UniqueFd& socket)>;

  // `peer` names the other end in the log.
  Connection(boost::asio::io_context& io, UniqueFd input, UniqueFd output, std::string peer);

  // For a peer that someone else has vouched for, such as ssh.
  void start_trusted();
  // The session begins once the peer has shown, in bounded time and bytes, that it has the token.
  void start_secure(std::string_view token, PlainTaker take_plain);
  // Lets a recording end in good order, then closes.
  void wind_down();
  // Logs `problem`, unless that is empty.
  void close(const std::string& problem);

  HostPeer* host() { return session_ ? &session_->host() : nullptr; }
  bool is_stranger() const { return !session_ && !closed_; }
  bool failed() const { return failed_; }
  bool is_finished() const { return closed_ && !is_working(); }

  void send(std::string_view bytes) override;
  size_t unsent_bytes() const override { return unsent_bytes_; }
  void post(std::function<void()> task) override;
  std::shared_ptr<void> keep_alive() override;

 private:
  bool is_working() const { return session_ && session_->is_working(); }
  void read();
  void receive(std::string_view bytes);
  void receive_greeting(std::string_view bytes);
  void queue(std::string_view bytes);
  void write();
  void close_after(std::chrono::seconds time, const std::string& problem);
  void close_if_wound_down();

  boost::asio::io_context& io_;
  boost::asio::posix::stream_descriptor input_;
  boost::asio::posix::stream_descriptor output_;
  boost::asio::steady_timer deadline_;
  std::string peer_;
  std::optional<SecureChannel> channel_;
  std::array<char, 4096> read_buffer_{};
  size_t handshake_bytes_ = 0;
  HostRoute route_;
  PlainTaker take_plain_;
  std::string greeting_;
  std::string queued_;
  std::string writing_;
  size_t written_bytes_ = 0;
  std::atomic<size_t> unsent_bytes_ = 0;
  bool winding_down_ = false;
  bool closed_ = false;
  bool failed_ = false;
  std::unique_ptr<Session> session_;
};

}  // namespace flame
