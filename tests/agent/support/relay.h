#pragma once

#include <atomic>
#include <string>
#include <thread>

#include "common/net/plain_socket.h"

namespace flame::test {

// Forwards connections to a port of loopback, as a link that can be made to fail.
class Relay {
 public:
  explicit Relay(uint16_t agent_port);

  std::string address() const;
  // Nothing crosses, though its kernel still answers both ends.
  void fall_silent() { state_ = State::kSilent; }
  // Closes every connection, new ones too.
  void hang_up() { state_ = State::kHangsUp; }
  // What was held up crosses too.
  void recover() { state_ = State::kCarries; }
  // Only new connections are carried. The others stay open and silent.
  void recover_half_open() { state_ = State::kForgets; }

 private:
  enum class State { kCarries, kSilent, kHangsUp, kForgets };

  void forward(const std::stop_token& stop, uint16_t agent_port);

  base::UniqueFd listener_ = net::SocketAddress::loopback().listen();
  std::atomic<State> state_ = State::kCarries;
  std::jthread thread_;
};

}  // namespace flame::test
