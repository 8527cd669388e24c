#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "common/base/error.h"

namespace flame::net {

class ChannelError : public base::Error {
 public:
  enum class Cause { kWrongToken, kNotOurProtocol, kCorrupted };
  ChannelError(Cause cause, const std::string& text) : base::Error(text), cause_(cause) {}
  Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

// TLS 1.2 keyed by the token: ECDHE-PSK over Curve25519 with ChaCha20-Poly1305, as these boards
// lack AES instructions. It does no I/O; its owner moves the ciphertext. For one thread at a time.
class SecureChannel {
 public:
  enum class Role { kHost, kAgent };

  // A host has its first handshake message ready in take_outgoing().
  SecureChannel(Role role, std::string_view token);
  ~SecureChannel();

  // Returns the plaintext that these bytes complete. Throws ChannelError, after which
  // take_outgoing() holds the alert that tells the peer why.
  std::string receive(std::string_view ciphertext);

  // Only once established.
  void send(std::string_view plaintext);

  // Ciphertext for the peer. Take it after every receive and send.
  std::string take_outgoing();

  bool established() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace flame::net
