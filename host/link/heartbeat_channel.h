#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "common/net/secure_channel.h"
#include "host/link/farewell.h"
#include "host/link/transport.h"

namespace flame::host::link {

// A transport with its encryption and its heartbeat. Heartbeats come from a separate thread, so
// that a host that is analysing, or waiting for its disk or its user, does not seem dead.
class HeartbeatChannel {
 public:
  // With a token, this begins the handshake.
  HeartbeatChannel(Transport transport, const std::optional<std::string>& token);
  ~HeartbeatChannel();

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

  // What tells the agent that a hang-up or the host's death is no outage.
  void set_farewell(std::string text);
  // For the heartbeats to report.
  void acknowledge(uint64_t received_bytes);
  // Goes on over another stream, with no heartbeats until they are resumed.
  void switch_to(Transport transport, std::unique_ptr<net::SecureChannel> channel);
  void resume_heartbeats();

 private:
  // The caller must hold the mutex.
  void send(std::string_view plaintext);
  void send_beat();

  void beat_until(const std::stop_token& stop);

  Transport transport_;
  std::mutex mutex_;
  std::unique_ptr<net::SecureChannel> channel_;
  std::string farewell_text_;
  std::optional<Farewell> farewell_;
  uint64_t received_bytes_ = 0;
  uint64_t reported_bytes_ = 0;
  bool is_paused_ = false;
  std::chrono::milliseconds timeout_{};
  std::chrono::steady_clock::time_point next_beat_;
  std::jthread beater_;
};

}  // namespace flame::host::link
