#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "common/net/secure_channel.h"
#include "host/link/transport.h"

namespace flame::host::link {

// A transport with its encryption and its heartbeat. Heartbeats come from a separate thread, so
// that a host that is analysing, or waiting for its disk or its user, does not seem dead.
class HeartbeatChannel {
 public:
  // With a token, this begins the handshake.
  HeartbeatChannel(Transport transport, const std::optional<std::string>& token);

  Transport& transport() { return transport_; }
  bool is_established() const { return !channel_ || channel_->established(); }

  void write(std::string_view plaintext);
  // The plaintext that `bytes` from the transport complete. Throws ChannelError.
  std::string decrypt(std::string_view bytes);

  // Sends heartbeats from now on, and asks the agent to wait up to `timeout` for each.
  void start_heartbeats(std::chrono::milliseconds timeout);
  // Sends the next heartbeat now.
  void beat();
  // Closes the connection, so that the peer learns at once that the host has gone.
  void hang_up();

 private:
  // The caller must hold the mutex.
  void send(std::string_view plaintext);
  void send_beat();

  void beat_until(const std::stop_token& stop);

  Transport transport_;
  std::mutex mutex_;
  std::optional<net::SecureChannel> channel_;
  std::chrono::milliseconds timeout_{};
  std::chrono::steady_clock::time_point next_beat_;
  std::jthread beater_;
};

}  // namespace flame::host::link
